#include "kernels/cpu/memory/panel.h"

#include <string.h>

#include "base/arithmetic.h"

enum {
    CHUNK = 256 /* Values converted at a time, on the stack. */
};

/* A cell is what a lane holds in one piece: an element, or a pair. */
static size_t cell_bytes(const struct panel_format *format)
{
    return dtype_size(format->dtype) * (format->paired ? 2 : 1);
}

static char *cell_at(const struct panel_format *format, struct panel_span span, size_t column)
{
    return (char *)span.panel + panel_bytes(format, span.first + column) +
           span.lane * cell_bytes(format);
}

/* Steps are in cells. */
static void copy_cells(const struct panel_format *format, void *to, size_t to_step,
                       const void *from, size_t from_step, size_t columns)
{
    size_t count = format->paired ? columns / 2 : columns;
    if (cell_bytes(format) == 4) {
        for (size_t i = 0; i < count; i++)
            memcpy((char *)to + i * to_step * 4, (const char *)from + i * from_step * 4, 4);
    } else {
        for (size_t i = 0; i < count; i++)
            memcpy((char *)to + i * to_step * 2, (const char *)from + i * from_step * 2, 2);
    }
}

size_t panel_bytes(const struct panel_format *format, size_t columns)
{
    return columns * TILE_COLUMNS * dtype_size(format->dtype);
}

void panel_write(const struct panel_format *format, struct panel_span span, const void *elements,
                 enum dtype dtype)
{
    if (dtype == format->dtype) {
        copy_cells(format, cell_at(format, span, 0), TILE_COLUMNS, elements, 1, span.count);
        return;
    }
    for (size_t done = 0; done < span.count; done += CHUNK) {
        size_t count = MIN(span.count - done, (size_t)CHUNK);
        float wide[CHUNK];
        char cells[sizeof wide];
        const char *source = (const char *)elements + done * dtype_size(dtype);
        format->routines->widen(wide, source, count, dtype);
        format->routines->narrow(cells, wide, count, format->dtype);
        copy_cells(format, cell_at(format, span, done), TILE_COLUMNS, cells, 1, count);
    }
}

void panel_read(const struct panel_format *format, struct panel_span span, float *values)
{
    for (size_t done = 0; done < span.count; done += CHUNK) {
        size_t count = MIN(span.count - done, (size_t)CHUNK);
        char cells[CHUNK * sizeof(float)];
        copy_cells(format, cells, 1, cell_at(format, span, done), TILE_COLUMNS, count);
        format->routines->widen(values + done, cells, count, format->dtype);
    }
}

size_t panel_input_bytes(const struct panel_format *format, size_t columns)
{
    size_t tile_bytes = format->paired ? sizeof(struct pair_tile) : sizeof(struct tile);
    return DIVIDE_UP(columns, TILE_COLUMNS) * tile_bytes;
}

void panel_set_input(const struct panel_format *format, void *inputs, uint32_t row,
                     const float *values, size_t columns)
{
    if (format->paired) {
        format->routines->pack_pairs(inputs, row, values, columns);
        return;
    }
    struct tile *tile = inputs;
    for (; columns >= TILE_COLUMNS; columns -= TILE_COLUMNS, values += TILE_COLUMNS, tile++)
        memcpy(tile->values[row], values, sizeof tile->values[row]);
    if (columns > 0)
        memcpy(tile->values[row], values, columns * sizeof(float));
}

void panel_multiply(const struct panel_format *format, const struct tile_product *product)
{
    if (format->paired)
        format->routines->multiply_pairs(product);
    else
        format->routines->multiply(product, format->dtype);
}

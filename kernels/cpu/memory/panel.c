#include "kernels/cpu/memory/panel.h"

#include <string.h>

#include "base/arithmetic.h"

enum {
    CHUNK = 256 /* Values converted at a time, on the stack. */
};

/* A cell is what a lane holds in one piece: an element, or a pair. */
static size_t cell_bytes(const struct panel_format *format)
{
    return element_bytes(format->element) * (format->paired ? 2 : 1);
}

static char *cell_at(const struct panel_format *format, struct panel_span span, size_t column)
{
    return (char *)span.panel + panel_bytes(format, span.first + column) +
           span.lane * cell_bytes(format);
}

/* Steps are in cells. Inlined, so that a constant size makes each copy one instruction. */
static inline void copy_cells_of(size_t size, char *to, size_t to_step, const char *from,
                                 size_t from_step, size_t count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * to_step * size, from + i * from_step * size, size);
}

static void copy_cells(const struct panel_format *format, void *to, size_t to_step,
                       const void *from, size_t from_step, size_t columns)
{
    size_t count = format->paired ? columns / 2 : columns;
    if (cell_bytes(format) == 4)
        copy_cells_of(4, to, to_step, from, from_step, count);
    else if (cell_bytes(format) == 2)
        copy_cells_of(2, to, to_step, from, from_step, count);
    else
        copy_cells_of(1, to, to_step, from, from_step, count);
}

size_t panel_bytes(const struct panel_format *format, size_t columns)
{
    return columns * TILE_COLUMNS * element_bytes(format->element);
}

void panel_write(const struct panel_format *format, struct panel_span span, const void *elements,
                 enum element element)
{
    if (element == format->element) {
        copy_cells(format, cell_at(format, span, 0), TILE_COLUMNS, elements, 1, span.count);
        return;
    }
    for (size_t done = 0; done < span.count; done += CHUNK) {
        size_t count = MIN(span.count - done, (size_t)CHUNK);
        float wide[CHUNK];
        char cells[sizeof wide];
        const char *source = (const char *)elements + done * element_bytes(element);
        format->routines->widen(wide, source, count, element);
        format->routines->narrow(cells, wide, count, format->element);
        copy_cells(format, cell_at(format, span, done), TILE_COLUMNS, cells, 1, count);
    }
}

void panel_read(const struct panel_format *format, struct panel_span span, float *values)
{
    for (size_t done = 0; done < span.count; done += CHUNK) {
        size_t count = MIN(span.count - done, (size_t)CHUNK);
        char cells[CHUNK * sizeof(float)];
        copy_cells(format, cells, 1, cell_at(format, span, done), TILE_COLUMNS, count);
        format->routines->widen(values + done, cells, count, format->element);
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
        format->routines->multiply(product, format->element);
}

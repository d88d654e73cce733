/* A tile of sums from a plain panel.
 *
 *   inputs  [rows, k]  FP32, in tiles
 *   panel   [k, 32]    any element
 *   sums    [rows, 32] FP32
 *
 * Each sum has a lane to itself and takes its terms in the order of k, so its bits cannot depend
 * on how many rows and columns share the registers. */
#pragma once

#include "base/arithmetic.h"
#include "kernels/cpu/simd/conversions.h"

enum {
    TILE_VECTORS = TILE_COLUMNS / LANES,
    /* As many sums as leave registers for the operands. */
    REGISTER_ROWS = LANES == 16 ? TILE_ROWS : TILE_ROWS / 2,
    MAX_REGISTER_VECTORS = MIN(4, TILE_VECTORS),
};

/* Makes a kernel for each number of rows, and calls the one for `count`. */
#define ROWS_CASE(rows, call)                                                                      \
    case rows:                                                                                     \
        call(MIN(rows, REGISTER_ROWS));                                                            \
        break
#define WITH_CONSTANT_ROWS(count, call)                                                            \
    switch (count) {                                                                               \
        ROWS_CASE(1, call);                                                                        \
        ROWS_CASE(2, call);                                                                        \
        ROWS_CASE(3, call);                                                                        \
        ROWS_CASE(4, call);                                                                        \
        ROWS_CASE(5, call);                                                                        \
        ROWS_CASE(6, call);                                                                        \
        ROWS_CASE(7, call);                                                                        \
        ROWS_CASE(8, call);                                                                        \
        ROWS_CASE(9, call);                                                                        \
        ROWS_CASE(10, call);                                                                       \
        ROWS_CASE(11, call);                                                                       \
        ROWS_CASE(12, call);                                                                       \
    default:                                                                                       \
        break;                                                                                     \
    }

/* Goes with the reading of `bytes` of a panel, and returns where to go on. */
SPECIALIZED const char *prefetch(const char *ahead, size_t pace, size_t bytes)
{
    UNROLLED
    for (size_t done = 0; done < bytes; done += CACHE_LINE, ahead += pace)
        __builtin_prefetch(ahead, 0, 2); /* Into the second level. */
    return ahead;
}

/* A patch is the part of a tile that fits in registers. */
SPECIALIZED void multiply_patch(const struct tile_product *product, enum element element,
                                uint32_t first_row, int rows, size_t first_column, size_t vectors)
{
    floats sums[REGISTER_ROWS][MAX_REGISTER_VECTORS];
    float(*stored)[TILE_COLUMNS] = product->sums->values + first_row;
    UNROLLED
    for (int row = 0; row < rows; row++) {
        UNROLLED
        for (size_t v = 0; v < vectors; v++)
            sums[row][v] = product->fresh ? splat(0) : load(&stored[row][first_column + v * LANES]);
    }

    const struct tile *inputs = product->inputs;
    const size_t size = element_bytes(element);
    const char *ahead = product->prefetch;
    const char *line = product->panel;
    line += ((size_t)product->first * TILE_COLUMNS + first_column) * size;
    for (uint32_t k = product->first; k < product->end; k++, line += TILE_COLUMNS * size) {
        const float *input = &inputs[k / TILE_COLUMNS].values[first_row][k % TILE_COLUMNS];
        floats weights[MAX_REGISTER_VECTORS];
        ahead = prefetch(ahead, product->prefetch_pace, TILE_COLUMNS * size);
        UNROLLED
        for (size_t v = 0; v < vectors; v++)
            weights[v] = load_as(line + v * LANES * size, element);
        UNROLLED
        for (int row = 0; row < rows; row++, input += TILE_COLUMNS) {
            UNROLLED
            for (size_t v = 0; v < vectors; v++)
                sums[row][v] = multiply_add(splat(*input), weights[v], sums[row][v]);
        }
    }

    UNROLLED
    for (int row = 0; row < rows; row++) {
        UNROLLED
        for (size_t v = 0; v < vectors; v++)
            store(&stored[row][first_column + v * LANES], sums[row][v]);
    }
}

SPECIALIZED void multiply_rows(const struct tile_product *product, enum element element,
                               uint32_t first_row, int rows)
{
    /* Few rows take more columns, for enough independent sums to hide an addition's latency. */
    const size_t vectors = rows <= 2 ? MAX_REGISTER_VECTORS : 2;
    for (size_t column = 0; column < TILE_COLUMNS; column += vectors * LANES)
        multiply_patch(product, element, first_row, rows, column, vectors);
}

SPECIALIZED void multiply_as(const struct tile_product *product, enum element element)
{
    for (uint32_t done = 0; done < product->row_count; done += REGISTER_ROWS) {
        uint32_t first_row = product->first_row + done;
#define MULTIPLY(rows) multiply_rows(product, element, first_row, rows)
        WITH_CONSTANT_ROWS(MIN(product->row_count - done, (uint32_t)REGISTER_ROWS), MULTIPLY);
#undef MULTIPLY
    }
}

static void multiply(const struct tile_product *product, enum element element)
{
    if (element == ELEMENT_BFLOAT16)
        multiply_as(product, ELEMENT_BFLOAT16);
    else if (element == ELEMENT_FLOAT16)
        multiply_as(product, ELEMENT_FLOAT16);
    else if (element == ELEMENT_E4M3)
        multiply_as(product, ELEMENT_E4M3);
    else
        multiply_as(product, ELEMENT_FLOAT32);
}

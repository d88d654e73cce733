/* A tile of sums by AVX-512's bfloat16 dot products, which do twice the work of a multiply-add.
 *
 *   inputs  [rows, k / 2, 2]  bfloat16, in pair tiles
 *   panel   [k / 2, 32, 2]    bfloat16
 *   sums    [rows, 32]        FP32
 *
 * Each sum has a lane to itself and takes its pairs in the order of k. The instruction fixes the
 * order within a pair, and treats subnormal values as zero. Every number of rows uses it. */
#pragma once

#include "kernels/cpu/simd/plain_product.h"

SPECIALIZED void multiply_paired_rows(const struct tile_product *product, int rows)
{
    floats sums[TILE_ROWS][TILE_VECTORS];
    float(*stored)[TILE_COLUMNS] = product->sums->values + product->first_row;
    UNROLLED
    for (int row = 0; row < rows; row++) {
        UNROLLED
        for (size_t v = 0; v < TILE_VECTORS; v++)
            sums[row][v] = product->fresh ? splat(0) : load(&stored[row][v * LANES]);
    }

    const struct pair_tile *inputs = product->inputs;
    const char *ahead = product->prefetch;
    const __m512i *line = product->panel;
    for (uint32_t k = 0; k < product->end; k += TILE_COLUMNS, inputs++) {
        uint32_t pair_count = MIN(product->end - k, (uint32_t)TILE_COLUMNS) / 2;
        const uint32_t(*pairs)[TILE_COLUMNS / 2] = inputs->pairs + product->first_row;
        for (uint32_t pair = 0; pair < pair_count; pair++, line += TILE_VECTORS) {
            __m512bh weights[TILE_VECTORS];
            ahead = prefetch(ahead, product->prefetch_pace, sizeof weights);
            UNROLLED
            for (size_t v = 0; v < TILE_VECTORS; v++)
                weights[v] = (__m512bh)line[v];
            UNROLLED
            for (int row = 0; row < rows; row++) {
                __m512bh input = (__m512bh)_mm512_set1_epi32((int)pairs[row][pair]);
                UNROLLED
                for (size_t v = 0; v < TILE_VECTORS; v++)
                    sums[row][v] = _mm512_dpbf16_ps(sums[row][v], weights[v], input);
            }
        }
    }

    UNROLLED
    for (int row = 0; row < rows; row++) {
        UNROLLED
        for (size_t v = 0; v < TILE_VECTORS; v++)
            store(&stored[row][v * LANES], sums[row][v]);
    }
}

static void multiply_pairs(const struct tile_product *product)
{
#define MULTIPLY(rows) multiply_paired_rows(product, rows)
    WITH_CONSTANT_ROWS(product->row_count, MULTIPLY);
#undef MULTIPLY
}

static void pack_pairs(struct pair_tile *tiles, uint32_t row, const float *values, size_t count)
{
    for (size_t done = 0; done < count; done += TILE_COLUMNS, tiles++) {
        size_t left = count - done;
        uint32_t present = left < TILE_COLUMNS ? (1U << left) - 1 : UINT32_MAX;
        __m512 low = _mm512_maskz_loadu_ps((__mmask16)present, values + done);
        __m512 high = _mm512_maskz_loadu_ps((__mmask16)(present >> LANES), values + done + LANES);
        _mm512_store_si512(tiles->pairs[row], (__m512i)_mm512_cvtne2ps_pbh(high, low));
    }
}

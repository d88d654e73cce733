/* How matrices lie in device memory.
 *
 * A tiled matrix is cut into blocks of 128 bytes of each row, and stored as [block][row][128].
 * Within those bytes, the 16-byte chunk c of row r is at c ^ (r % 8). That is the order in which
 * tensor cores read shared memory, so any rows of a block get there by one plain copy. Weights,
 * the inputs of products, and each head's keys and values in a page are all tiled. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/host_and_device.h"
#include "kernels/cache.h"

enum {
    BLOCK_BYTES = 128,
    VALUE_BYTES = 2, /* Of BF16 and FP16. */
    BLOCK_VALUES = BLOCK_BYTES / VALUE_BYTES,
    CHUNK_BYTES = 16,
    LINE_BYTES = 128, /* In L2. */
    SWIZZLE_ROWS = 8,
    WEIGHT_ROW_UNIT = 128, /* Weights are padded with zeros to a multiple of this many rows. */
};

struct tiled {
    char *bytes;
    uint32_t row_count; /* A multiple of SWIZZLE_ROWS. */
};

HOST_AND_DEVICE static inline size_t tiled_offset(uint32_t row_count, uint32_t row, uint32_t byte)
{
    size_t line = (size_t)(byte / BLOCK_BYTES) * row_count + row;
    uint32_t swizzle = row % SWIZZLE_ROWS * CHUNK_BYTES;
    return line * BLOCK_BYTES + (byte % BLOCK_BYTES ^ swizzle);
}

HOST_AND_DEVICE static inline char *tiled_at(struct tiled matrix, uint32_t row, uint32_t byte)
{
    return matrix.bytes + tiled_offset(matrix.row_count, row, byte);
}

/* Where a row of weights is stored. Tensor cores leave a thread the outputs 2t, 2t + 1, 2t + 8 and
 * 2t + 9 of each 16, so rows are shuffled to make those four neighbours. A gated matrix, whose up
 * rows begin at `gate_rows`, alternates 16 gate rows with their 16 up rows. */
HOST_AND_DEVICE static inline uint32_t stored_row(uint32_t row, uint32_t gate_rows)
{
    bool up = gate_rows && row >= gate_rows;
    uint32_t output = up ? row - gate_rows : row;
    uint32_t group = gate_rows ? output / 16 * 2 + up : output / 16;
    uint32_t thread = output % 16 / 4;
    return group * 16 + output % 4 / 2 * 8 + thread * 2 + output % 2;
}

/* Where a column lies in a row of the residual: the first four of every eight, then the last four.
 * A thread holds eight, and L2 is slower to write a sector that a warp's store only half fills. */
HOST_AND_DEVICE static inline uint32_t residual_column(uint32_t column, uint32_t hidden)
{
    return column / 4 % 2 * (hidden / 2) + column / 8 * 4 + column % 4;
}

/* The pool is [stripe][page], which keeps what one layer reads together. In a page, a layer is
 * [KV head][keys, values] tiles of PAGE_TOKENS rows. A 16-bit tile is a tiled matrix, and
 * attention/fp8_tile.cuh describes the other kind. */
struct layer_cache {
    char *bytes; /* In page 0. */
    uint32_t page_stride;
    uint32_t padded_head_size; /* 64 to 512. Columns past the head's size hold zeros. */
    uint32_t group;
    bool fp8;
};

HOST_AND_DEVICE static inline uint32_t cache_tile_bytes(uint32_t padded_head_size, bool fp8)
{
    return PAGE_TOKENS *
           (fp8 ? padded_head_size + CACHE_SCALE_BYTES : padded_head_size * VALUE_BYTES);
}

/* The values follow the keys. */
HOST_AND_DEVICE static inline char *cache_keys(struct layer_cache cache, int32_t page,
                                               uint32_t kv_head)
{
    uint32_t within_page = 2 * kv_head * cache_tile_bytes(cache.padded_head_size, cache.fp8);
    return cache.bytes + (size_t)page * cache.page_stride + within_page;
}

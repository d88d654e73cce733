/* Tensor cores by the warp, on tiled matrices in shared memory.
 *
 * Of each 16 x 8 sums, lane 4g + t holds columns 2t and 2t + 1 of row g, then those of row g + 8.
 * One instruction adds 16 products to each sum. wgmma.cuh has the same layout and the same bits. */
#pragma once

#include "kernels/cuda/device/threads.cuh"
#include "kernels/cuda/layout.h"

constexpr uint32_t MMA_DEPTH = 16;
constexpr uint32_t MMA_DEPTH_BYTES = 32;
constexpr uint32_t MMAS_PER_BLOCK = BLOCK_BYTES / MMA_DEPTH_BYTES;

/* 16 x 16 values, spread over a warp. */
struct Fragment {
    uint32_t at[4];
};

template <bool Transposed>
DEVICE Fragment load_fragment(uint32_t address)
{
    Fragment loaded;
    uint32_t *at = loaded.at;
    if constexpr (Transposed)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(at[0]), "=r"(at[1]), "=r"(at[2]), "=r"(at[3])
                     : "r"(address)
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(at[0]), "=r"(at[1]), "=r"(at[2]), "=r"(at[3])
                     : "r"(address)
                     : "memory");
    return loaded;
}

/* For a whole warp, and without a branch. */
DEVICE void load_fragment_if(bool wanted, Fragment &loaded, uint32_t address)
{
    uint32_t *at = loaded.at;
    asm volatile("{ .reg .pred wanted; setp.ne.u32 wanted, %5, 0;\n"
                 "@wanted ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4]; }"
                 : "+r"(at[0]), "+r"(at[1]), "+r"(at[2]), "+r"(at[3])
                 : "r"(address), "r"(uint32_t(wanted))
                 : "memory");
}

/* Each of these reads 16 rows and 32 bytes of a tiled matrix that has `row_count` rows. */

template <bool Transposed = false>
DEVICE Fragment load_left(uint32_t matrix, uint32_t row_count, uint32_t row, uint32_t byte)
{
    uint32_t lane = lane_index();
    return load_fragment<Transposed>(
        matrix + tiled_offset(row_count, row + lane % 16, byte + lane / 16 * CHUNK_BYTES));
}

/* For a right operand with a row for each output: weights, keys. */
template <bool Transposed = false>
DEVICE Fragment load_right(uint32_t matrix, uint32_t row_count, uint32_t row, uint32_t byte)
{
    uint32_t lane = lane_index();
    return load_fragment<Transposed>(matrix + tiled_offset(row_count,
                                                           row + lane % 8 + lane / 16 * 8,
                                                           byte + lane / 8 % 2 * CHUNK_BYTES));
}

/* For a right operand with a column for each output: values. */
DEVICE Fragment load_right_transposed(uint32_t matrix, uint32_t row_count, uint32_t row,
                                      uint32_t byte)
{
    return load_left<true>(matrix, row_count, row, byte);
}

/* For a left operand with a column for each row of sums. */
DEVICE Fragment load_left_transposed(uint32_t matrix, uint32_t row_count, uint32_t row,
                                     uint32_t byte)
{
    return load_right<true>(matrix, row_count, row, byte);
}

/* Of 8 x 8 values, lane 4g + t gives columns 2t and 2t + 1 of row g, and gets those of the
 * transpose. */
DEVICE uint32_t transpose_pairs(uint32_t pair)
{
    uint32_t transposed;
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(transposed) : "r"(pair));
    return transposed;
}

#define MMA_FP32(type)                                                                             \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "                             \
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                          \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                               \
        : "r"(left.at[0]), "r"(left.at[1]), "r"(left.at[2]), "r"(left.at[3]), "r"(right.x),        \
          "r"(right.y))

/* Adds to 16 x 8 sums, of which a lane holds four. Of the right operand's column g, lane 4g + t
 * holds the depths 2t and 2t + 1, then 2t + 8 and 2t + 9. */
template <bool Half>
DEVICE void mma(float *sums, const Fragment &left, uint2 right)
{
    if constexpr (Half)
        MMA_FP32("f16");
    else
        MMA_FP32("bf16");
}

/* Adds to 16 x 16 sums, of which a lane holds eight. */
template <bool Half>
DEVICE void mma(float *sums, const Fragment &left, const Fragment &right)
{
    mma<Half>(sums, left, make_uint2(right.at[0], right.at[1]));
    mma<Half>(sums + 4, left, make_uint2(right.at[2], right.at[3]));
}

/* The same with sums in pairs of FP16. */
template <bool Half>
DEVICE void mma(uint32_t *sums, const Fragment &left, const Fragment &right)
{
    static_assert(Half, "only FP16 products can sum in FP16");
#pragma unroll
    for (uint32_t i = 0; i < 2; i++)
        asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 "
            "{%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%0, %1};"
            : "+r"(sums[2 * i]), "+r"(sums[2 * i + 1])
            : "r"(left.at[0]), "r"(left.at[1]), "r"(left.at[2]), "r"(left.at[3]),
              "r"(right.at[2 * i]), "r"(right.at[2 * i + 1]));
}

/* What decode attention does with a tile of keys or values, for each kind of page. Keys and values
 * are the tensor cores' left operand. Both kinds take the same sums in the same order. */
#pragma once

#include "kernels/cuda/attention/fp8_tile.cuh"
#include "kernels/cuda/attention/softmax.cuh"
#include "kernels/cuda/device/ring.cuh"

using PageScores = float[QueryInColumn::SCORES];

/* For each 16 keys, a right operand. */
struct PageWeights {
    uint2 of[MMAS_PER_PAGE];
};

DEVICE PageWeights round_weights(const PageScores &weights, bool half)
{
    PageWeights rounded;
#pragma unroll
    for (uint32_t i = 0; i < MMAS_PER_PAGE; i++)
        rounded.of[i] = make_uint2(transpose_pairs(pack_pair(weights[2 * i], 0, half)),
                                   transpose_pairs(pack_pair(weights[2 * i + 1], 0, half)));
    return rounded;
}

/* Neighbouring warps take `Columns` of the values each. */
template <uint32_t Size, uint32_t Columns>
struct ValueColumns {
    static constexpr uint32_t SIZE = Size;
    static constexpr uint32_t COLUMNS = Columns;
    static constexpr uint32_t COLUMN_PARTS = Size / Columns;

    DEVICE uint32_t first_column()
    {
        return COLUMN_PARTS > 1 ? threadIdx.x / WARP % COLUMN_PARTS * Columns : 0;
    }
};

template <bool Hopper, bool Half, uint32_t Size, uint32_t Columns>
struct WideTiles : ValueColumns<Size, Columns> {
    static constexpr uint32_t BYTES = PAGE_TOKENS * Size * VALUE_BYTES;
    static constexpr uint32_t TILE_BLOCK_BYTES = PAGE_TOKENS * BLOCK_BYTES;

    DEVICE void copy(Ring<Hopper> &ring, const char *tile, uint32_t keys, uint64_t policy)
    {
        ring.begin_filling(keys * Size * VALUE_BYTES);
        if (keys == PAGE_TOKENS)
            ring.copy(ring.address(), tile, BYTES, policy);
        else
            for (uint32_t block = 0; block < BYTES; block += TILE_BLOCK_BYTES)
                ring.copy(ring.address() + block, tile + block, keys * BLOCK_BYTES, policy);
        ring.end_filling();
    }

    DEVICE void score(float (&sums)[MMAS_PER_PAGE][4], const uint32_t (&queries)[Size / 8],
                      const Ring<Hopper> &keys)
    {
#pragma unroll
        for (uint32_t i = 0; i < Size / MMA_DEPTH; i++) {
#pragma unroll
            for (uint32_t group = 0; group < MMAS_PER_PAGE; group++)
                mma<Half>(sums[group],
                          load_left(keys.address(), PAGE_TOKENS, group * 16, i * MMA_DEPTH_BYTES),
                          make_uint2(queries[2 * i], queries[2 * i + 1]));
        }
    }

    /* Masked keys weigh 0, but past the copied values a slot may hold NaN. */
    template <bool Partial>
    DEVICE void add_keys(float (&sums)[Columns / MMA_DEPTH][4], const PageWeights &weights,
                         uint32_t key_count, uint32_t tile)
    {
        const uint32_t first_column = WideTiles::first_column();
        const uint32_t first_byte = Columns < BLOCK_VALUES ? first_column % BLOCK_VALUES * 2 : 0;
        tile += first_column / BLOCK_VALUES * TILE_BLOCK_BYTES;
#pragma unroll
        for (uint32_t group = 0; group < MMAS_PER_PAGE; group++) {
            const uint32_t token = group * 16 + lane_index() % 4 * 2;
#pragma unroll
            for (uint32_t i = 0; i < Columns / MMA_DEPTH; i++) {
                Fragment values = load_left_transposed(tile, PAGE_TOKENS, group * MMA_DEPTH,
                                                       first_byte + i * MMA_DEPTH_BYTES);
#pragma unroll
                for (uint32_t pair = 0; Partial && pair < 4; pair++)
                    values.at[pair] &= halves_below(token + pair / 2 * 8, key_count);
                mma<Half>(sums[i], values, weights.of[group]);
            }
        }
    }

    DEVICE void add_values(float (&sums)[Columns / MMA_DEPTH][4], const PageWeights &weights,
                           uint32_t key_count, const Ring<Hopper> &values)
    {
        constexpr bool MASKS_ARE_CHEAP = Columns <= 32;
        if (MASKS_ARE_CHEAP || key_count < PAGE_TOKENS)
            add_keys<true>(sums, weights, key_count, values.address());
        else
            add_keys<false>(sums, weights, key_count, values.address());
    }
};

template <bool Hopper, bool Half, uint32_t Size, uint32_t Columns>
struct Fp8Tiles : ValueColumns<Size, Columns> {
    using Tile = Fp8Tile<Half>;
    static constexpr uint32_t BYTES = MULTIPLIERS_BYTES + PAGE_TOKENS * Size;

    DEVICE void copy(Ring<Hopper> &ring, const char *tile, uint32_t keys, uint64_t policy)
    {
        const uint32_t bytes = MULTIPLIERS_BYTES + ROUND_UP(keys, 16) * Size;
        ring.begin_filling(bytes);
        ring.copy(ring.address(), tile, bytes, policy);
        ring.end_filling();
    }

    DEVICE void score(float (&sums)[MMAS_PER_PAGE][4], const uint32_t (&queries)[Size / 8],
                      const Ring<Hopper> &keys)
    {
        uint2 multipliers[MMAS_PER_PAGE];
#pragma unroll
        for (uint32_t group = 0; group < MMAS_PER_PAGE; group++) {
            uint32_t token = group * 16 + lane_index() / 4;
            multipliers[group] = make_uint2(Tile::multiplier(keys.bytes(), token),
                                            Tile::multiplier(keys.bytes(), token + 8));
        }
#pragma unroll
        for (uint32_t i = 0; i < Size / MMA_DEPTH; i += 2) {
#pragma unroll
            for (uint32_t group = 0; group < MMAS_PER_PAGE; group++) {
                Fragment squares[2];
                Tile::template load_squares<false>(
                    squares, keys.address() + fp8_chunk_offset(Size, group * 16, i * 16),
                    multipliers[group]);
                mma<Half>(sums[group], squares[0], make_uint2(queries[2 * i], queries[2 * i + 1]));
                mma<Half>(sums[group], squares[1],
                          make_uint2(queries[2 * i + 2], queries[2 * i + 3]));
            }
        }
    }

    DEVICE void add_values(float (&sums)[Columns / MMA_DEPTH][4], const PageWeights &weights,
                           uint32_t key_count, const Ring<Hopper> &values)
    {
        const uint32_t columns = values.address() + Fp8Tiles::first_column() / 16 * SQUARE_BYTES;
#pragma unroll
        for (uint32_t group = 0; group < MMAS_PER_PAGE; group++) {
            const uint2 right = weights.of[group];
            uint32_t token = group * 16 + lane_index() % 4 * 2;
            uint2 multipliers =
                make_uint2(Tile::two_multipliers(values.bytes(), token, key_count),
                           Tile::two_multipliers(values.bytes(), token + 8, key_count));
#pragma unroll
            for (uint32_t i = 0; i < Columns / MMA_DEPTH; i += 2) {
                Fragment squares[2];
                Tile::template load_squares<true>(
                    squares, columns + fp8_chunk_offset(Size, group * 16, i * 16), multipliers);
                mma<Half>(sums[i], squares[0], right);
                mma<Half>(sums[i + 1], squares[1], right);
            }
        }
    }
};

/* One head's keys or values in an FP8 page, and how they become 16-bit values again, exactly.
 *
 * A tile starts with a 16-bit multiplier for each token: its scale times 2^E4M3_DEFICIT. Then come
 * [16 tokens][16 columns][token] chunks, so a page that is partly full is a prefix. In a chunk,
 * 16-bit unit j joins the columns j and j + 8 (see expand.cuh), which suits the tensor cores both
 * as it is and transposed. */
#pragma once

#include "kernels/cuda/device/expand.cuh"
#include "kernels/cuda/device/mma.cuh"

constexpr uint32_t MULTIPLIERS_BYTES = PAGE_TOKENS * CACHE_SCALE_BYTES;
constexpr uint32_t SQUARE_BYTES = 16 * CHUNK_BYTES; /* 16 tokens by 16 columns. */

DEVICE uint32_t fp8_chunk_offset(uint32_t size, uint32_t token, uint32_t column)
{
    return MULTIPLIERS_BYTES + (token / 16 * (size / 16) + column / 16) * SQUARE_BYTES +
           token % 16 * CHUNK_BYTES;
}

template <bool Half>
struct Fp8Tile {
    using Math = Pairs<Half>;

    /* Of two values, each in a half of its own. */
    DEVICE uint32_t two_codes(uint32_t pair, float factor)
    {
        constexpr uint32_t SPREAD_BYTES = 0x4140;
        const float2 two = unpack_pair(pair, Half);
        return __byte_perm(e4m3_codes(two.x * factor, two.y * factor), 0, SPREAD_BYTES);
    }

    /* Neighbouring `lanes` store one token's head. Each gives its 16 columns in two chunks. */
    DEVICE void store(char *tile, uint32_t token, uint32_t lanes, uint4 firsts, uint4 seconds)
    {
        /* Magnitudes are ordered as their bits are, with NaN above all. */
        constexpr uint32_t MAGNITUDES = 0x7FFF * BOTH_HALVES;
        const uint32_t pairs[] = {firsts.x,  firsts.y,  firsts.z,  firsts.w,
                                  seconds.x, seconds.y, seconds.z, seconds.w};
        uint32_t largest = 0;
        for (uint32_t pair : pairs)
            largest = __vmaxu2(largest, pair & MAGNITUDES);
        largest = fold_neighbours(max(largest >> 16, largest & UINT16_MAX), lanes, Maximum());
        const float magnitude = unpack_pair(largest, Half).x;
        const int exponent = cache_scale_exponent(magnitude);
        const float inverse = ldexpf(1, -exponent);

        auto joins = [&](uint32_t i) {
            return Math::join_e4m3(two_codes(pairs[i], inverse), two_codes(pairs[i + 4], inverse));
        };
        const uint32_t lane = lane_index() & (lanes - 1);
        as<uint4>(tile + fp8_chunk_offset(lanes * 16, token, lane * 16)) =
            make_uint4(joins(0), joins(1), joins(2), joins(3));
        /* Every code expands to a number, so the multiplier must carry a NaN on. */
        const float multiplier =
            isnan(magnitude) ? magnitude : ldexpf(1, exponent + Math::E4M3_DEFICIT);
        if (lane == 0)
            as<uint16_t>(tile + token * CACHE_SCALE_BYTES) = pack_pair(multiplier, 0, Half);
    }

    DEVICE uint32_t expand(uint32_t joins, bool seconds, uint32_t multipliers)
    {
        return Math::multiply(Math::place_e4m3(joins, seconds), multipliers);
    }

    /* As a pair. */
    DEVICE uint32_t multiplier(const char *tile, uint32_t token)
    {
        return as<uint16_t>(tile + token * CACHE_SCALE_BYTES) * BOTH_HALVES;
    }

    /* Of an even token and the next. Past `count` they are 0, whatever the page holds. */
    DEVICE uint32_t two_multipliers(const char *tile, uint32_t token, uint32_t count)
    {
        return as<uint32_t>(tile + token * CACHE_SCALE_BYTES) & halves_below(token, count);
    }

    /* Two neighbouring squares in shared memory as left operands, with a row for each token or,
     * if Transposed, for each column. `multipliers` are for the lane's tokens of the first eight,
     * and of the last. */
    template <bool Transposed>
    DEVICE void load_squares(Fragment (&squares)[2], uint32_t address, uint2 multipliers)
    {
        const Fragment joined = load_fragment<Transposed>(address + lane_index() * CHUNK_BYTES);
#pragma unroll
        for (uint32_t i = 0; i < 8; i++) {
            uint32_t late = Transposed ? i / 2 % 2 : i % 2;
            bool seconds = Transposed ? i % 2 : i / 2 % 2;
            squares[i / 4].at[i % 4] =
                expand(joined.at[i / 4 * 2 + late], seconds, late ? multipliers.y : multipliers.x);
        }
    }

    /* A warp writes some columns of 16 tokens as a 16-bit tile. Tokens past `count` become 0. */
    template <uint32_t Size, uint32_t Columns, uint32_t Unrolled>
    DEVICE void widen(char *target, const char *tile, uint32_t first_token, uint32_t first_column,
                      uint32_t count)
    {
        const uint32_t token = first_token + lane_index() % 16;
        const uint32_t column = lane_index() / 16 * 16;
        const uint32_t factor = token < count ? multiplier(tile, token) : 0;
        const char *source = tile + fp8_chunk_offset(Size, token, first_column + column);
        const uint32_t own = tiled_offset(PAGE_TOKENS, token, column * VALUE_BYTES);
#pragma unroll Unrolled
        for (uint32_t block = 0; block < Columns / BLOCK_VALUES; block++) {
            const uint4 chunks[] = {as<uint4>(source), as<uint4>(source + 2 * SQUARE_BYTES)};
#pragma unroll
            for (uint32_t i = 0; i < 4; i++) {
                const uint4 x = chunks[i / 2];
                as<uint4>(target + (own ^ (i / 2 * 32 + i % 2 * 8) * VALUE_BYTES)) =
                    make_uint4(expand(x.x, i % 2, factor), expand(x.y, i % 2, factor),
                               expand(x.z, i % 2, factor), expand(x.w, i % 2, factor));
            }
            source += 4 * SQUARE_BYTES;
            target += PAGE_TOKENS * BLOCK_BYTES;
        }
    }
};

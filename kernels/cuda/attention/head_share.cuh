/* What a lane of cache.cu does with a head. It holds 16 values: eight low ones, and the eight high
 * ones that rotation pairs them with. Neighbouring lanes hold the rest.
 *
 * Summation in a norm: each lane adds its low and then its high values in order, then lanes fold.
 */
#pragma once

#include "kernels/cuda/attention/attention.h"
#include "kernels/cuda/attention/fp8_tile.cuh"
#include "kernels/cuda/device/cache_hints.cuh"

constexpr uint32_t LANE_VALUES = 2 * OCTET;
constexpr uint32_t LANE_PAIRS = LANE_VALUES / 2;

/* A lane's values lie in its head as strips of `Width`: 8, or 2 if the rotation is uneven. */
template <bool Half, uint32_t Width>
struct HeadShare {
    static constexpr uint32_t STRIPS = LANE_VALUES / Width;
    using Strip = cuda::std::conditional_t<Width == OCTET, uint4, uint32_t>;

    struct alignas(CHUNK_BYTES) Packed {
        uint32_t pairs[LANE_PAIRS];

        METHOD Strip &strip(uint32_t index)
        {
            return as<Strip>(pairs + index * Width / 2);
        }
    };

    const cache_launch &args;
    uint32_t lanes; /* Of one head. */
    uint32_t columns[STRIPS];
    alignas(CHUNK_BYTES) float values[LANE_VALUES];

    /* After the rotated values come those in their gap, and then the rest. */
    METHOD uint32_t unrotated_column(uint32_t place) const
    {
        return place < args.rotary_size + args.rotary_gap ? place - args.rotary_size / 2 : place;
    }

    METHOD uint32_t place_of(uint32_t low_strip) const
    {
        return (threadIdx.x & (lanes - 1)) * LANE_VALUES + low_strip * 2 * Width;
    }

    METHOD bool rotates(uint32_t low_strip) const
    {
        return place_of(low_strip) < args.rotary_size;
    }

    /* Not the padding of a page. */
    METHOD bool is_real(uint32_t strip) const
    {
        return columns[strip] < args.heads.size;
    }

    METHOD explicit HeadShare(const cache_launch &launch)
        : args(launch), lanes(launch.cache.padded_head_size / LANE_VALUES)
    {
#pragma unroll
        for (uint32_t i = 0; i < STRIPS / 2; i++) {
            const uint32_t place = place_of(i);
            columns[i] = rotates(i) ? place / 2 : unrotated_column(place);
            columns[i + STRIPS / 2] = rotates(i) ? (place + args.rotary_size) / 2 + args.rotary_gap
                                                 : unrotated_column(place + Width);
        }
    }

    /* From a vector that has a float for each column. */
    METHOD void read(const float *vector, float (&own)[LANE_VALUES]) const
    {
#pragma unroll
        for (uint32_t i = 0; i < LANE_VALUES; i += 2)
            if (is_real(i / Width))
                as<float2>(own + i) = as<float2>(vector + columns[i / Width] + i % Width);
    }

    /* The cosine and sine for two low values each. */
    METHOD void read_turns(const float *of_position, float4 (&turns)[OCTET / 2]) const
    {
#pragma unroll
        for (uint32_t i = 0; i < OCTET; i += 2)
            if (rotates(i / Width))
                turns[i / 2] = as<float4>(of_position + (columns[i / Width] + i % Width) * 2);
    }

    METHOD Packed load(const char *head) const
    {
        Packed packed = {};
#pragma unroll
        for (uint32_t i = 0; i < STRIPS; i++)
            if (is_real(i))
                packed.strip(i) = as<Strip>(head + columns[i] * VALUE_BYTES);
        return packed;
    }

    METHOD void drop(const char *head) const
    {
        const uint32_t line = (threadIdx.x & (lanes - 1)) * LINE_BYTES;
        __syncwarp(mask_of_neighbours(lanes));
        if (line < args.heads.size * VALUE_BYTES)
            drop_line(head + line);
    }

    METHOD void unpack(const Packed &packed)
    {
#pragma unroll
        for (uint32_t i = 0; i < LANE_PAIRS; i++)
            as<float2>(values + 2 * i) = unpack_pair(packed.pairs[i], Half);
    }

    METHOD Packed pack() const
    {
        Packed packed;
#pragma unroll
        for (uint32_t i = 0; i < LANE_PAIRS; i++)
            packed.pairs[i] = pack_pair(values[2 * i], values[2 * i + 1], Half);
        return packed;
    }

    METHOD void center()
    {
        float sum = 0;
        for (float value : values)
            sum += value;
        const float mean = fold_neighbours(sum, lanes, Sum()) / args.heads.size;
#pragma unroll
        for (uint32_t i = 0; i < LANE_VALUES; i++)
            values[i] -= is_real(i / Width) ? mean : 0;
    }

    METHOD void normalize(const device_norm &norm, const float (&gains)[LANE_VALUES])
    {
        if (norm.centered)
            center();
        float squares = 0;
        for (float value : values)
            squares = fmaf(value, value, squares);
        squares = fold_neighbours(squares, lanes, Sum());
        const float factor = rsqrtf(squares / args.heads.size + norm.epsilon);
        alignas(CHUNK_BYTES) float biases[LANE_VALUES] = {};
        if (norm.bias)
            read(norm.bias, biases);
#pragma unroll
        for (uint32_t i = 0; i < LANE_VALUES; i++)
            if (is_real(i / Width))
                values[i] = fmaf(values[i] * factor, gains[i], biases[i]);
    }

    METHOD void rotate(const float4 (&turns)[OCTET / 2])
    {
#pragma unroll
        for (uint32_t i = 0; i < OCTET; i++) {
            if (!rotates(i / Width))
                continue;
            const float cosine = i % 2 ? turns[i / 2].z : turns[i / 2].x;
            const float sine = i % 2 ? turns[i / 2].w : turns[i / 2].y;
            const float low = values[i];
            const float high = values[i + OCTET];
            values[i] = fmaf(low, cosine, -high * sine);
            values[i + OCTET] = fmaf(high, cosine, low * sine);
        }
    }

    METHOD void store_query(char *head, Packed packed) const
    {
#pragma unroll
        for (uint32_t i = 0; i < STRIPS; i++)
            if (is_real(i))
                as<Strip>(head + columns[i] * VALUE_BYTES) = packed.strip(i);
    }

    METHOD void store_in_tile(char *tile, uint32_t token, Packed packed) const
    {
#pragma unroll
        for (uint32_t i = 0; i < STRIPS; i++)
            as<Strip>(tiled_at({tile, PAGE_TOKENS}, token, columns[i] * VALUE_BYTES)) =
                packed.strip(i);
    }

    /* FP8 joins other columns than a lane holds. */
    METHOD void store_in_fp8_tile(char *tile, uint32_t token, Packed packed) const
    {
        extern __shared__ uint4 chunks[];
        char *head = reinterpret_cast<char *>(chunks + (threadIdx.x & -lanes) * 2);
#pragma unroll
        for (uint32_t i = 0; i < STRIPS; i++)
            as<Strip>(head + columns[i] * VALUE_BYTES) = packed.strip(i);
        __syncwarp(mask_of_neighbours(lanes));
        Fp8Tile<Half>::store(tile, token, lanes, chunks[threadIdx.x * 2],
                             chunks[threadIdx.x * 2 + 1]);
    }

    /* Prefill reads whole pages. Masked keys weigh 0, but 0 x NaN is NaN. */
    METHOD void clear_later_tokens(char *tile, uint32_t token) const
    {
        constexpr uint32_t ROW_CHUNKS = BLOCK_BYTES / CHUNK_BYTES;
        constexpr uint32_t BLOCK_LANES = BLOCK_VALUES / LANE_VALUES;
        const uint32_t lane = threadIdx.x & (lanes - 1);
        uint4 *block = &as<uint4>(tile) + lane / BLOCK_LANES * PAGE_TOKENS * ROW_CHUNKS;
#pragma unroll 1
        for (uint32_t i = (token + 1) * ROW_CHUNKS + lane % BLOCK_LANES;
             i < PAGE_TOKENS * ROW_CHUNKS; i += BLOCK_LANES)
            block[i] = uint4{};
    }
};

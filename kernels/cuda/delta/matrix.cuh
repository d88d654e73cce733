/* A head's matrix of [128 values, 128 keys] in registers, and the delta rule's arithmetic on it.
 * Eight lanes share some values, and lane l holds keys 4 l to 4 l + 3 of every 32.
 *
 * Summation over the keys: a lane adds its even and its odd ones in order, then those two sums, and
 * the eight lanes fold. */
#pragma once

#include "kernels/cuda/device/numbers.cuh"
#include "kernels/recurrence.h"

constexpr uint32_t KEY_LANES = 8;
constexpr uint32_t HEAD_QUADS = DELTA_HEAD_SIZE / 4;
constexpr uint32_t LANE_QUADS = HEAD_QUADS / KEY_LANES;

/* A lane's part of a key or a query. */
struct Keys {
    float4 quads[LANE_QUADS];

    METHOD explicit Keys(const float4 (&head)[HEAD_QUADS])
    {
#pragma unroll
        for (uint32_t quad = 0; quad < LANE_QUADS; quad++)
            quads[quad] = head[quad * KEY_LANES + threadIdx.x % KEY_LANES];
    }
};

template <uint32_t Count>
struct alignas(Count * sizeof(float)) Values {
    float at[Count];
};

/* As fold_lanes, but each distance for all sums at once, so that the shuffles overlap. */
template <uint32_t Count, uint32_t Tokens>
DEVICE void fold_keys(Values<Count> (&tokens)[Tokens])
{
#pragma unroll
    for (uint32_t distance = KEY_LANES / 2; distance; distance /= 2)
#pragma unroll
        for (uint32_t i = 0; i < Tokens * Count; i++) {
            float &sum = tokens[i / Count].at[i % Count];
            sum += __shfl_xor_sync(ALL_LANES, sum, distance);
        }
}

template <uint32_t Count>
DEVICE Values<Count> folded(Values<Count> sums)
{
    Values<Count> token[] = {sums};
    fold_keys(token);
    return token[0];
}

/* A thread's part. A `cell` points at the block's first value. */
template <uint32_t Count>
struct Matrix {
    float4 held[Count][LANE_QUADS] = {};

    METHOD void load(float *cell)
    {
        each(cell, [](float4 &own, float4 &stored) { own = __ldcs(&stored); });
    }

    METHOD void store(float *cell)
    {
        each(cell, [](float4 &own, float4 &stored) { __stcs(&stored, own); });
    }

    /* The lane's share of S'by, still to be folded. */
    METHOD Values<Count> recall(const Keys &by) const
    {
        Values<Count> sums;
#pragma unroll
        for (uint32_t value = 0; value < Count; value++) {
            float even = 0;
            float odd = 0;
#pragma unroll
            for (uint32_t quad = 0; quad < LANE_QUADS; quad++) {
                float4 own = held[value][quad];
                even = fmaf(own.z, by.quads[quad].z, fmaf(own.x, by.quads[quad].x, even));
                odd = fmaf(own.w, by.quads[quad].w, fmaf(own.y, by.quads[quad].y, odd));
            }
            sums.at[value] = even + odd;
        }
        return sums;
    }

    METHOD void learn(const Keys &key, const Values<Count> &values, float2 decay_and_strength)
    {
        const float decay = decay_and_strength.x;
        const Values<Count> known = folded(recall(key));
#pragma unroll
        for (uint32_t value = 0; value < Count; value++) {
            float change = decay_and_strength.y * fmaf(-decay, known.at[value], values.at[value]);
#pragma unroll
            for (uint32_t quad = 0; quad < LANE_QUADS; quad++) {
                float4 &own = held[value][quad];
                own.x = fmaf(key.quads[quad].x, change, decay * own.x);
                own.y = fmaf(key.quads[quad].y, change, decay * own.y);
                own.z = fmaf(key.quads[quad].z, change, decay * own.z);
                own.w = fmaf(key.quads[quad].w, change, decay * own.w);
            }
        }
    }

  private:
    template <typename Visit>
    METHOD void each(float *cell, Visit visit)
    {
        float *own =
            cell + threadIdx.x / KEY_LANES * Count * DELTA_HEAD_SIZE + threadIdx.x % KEY_LANES * 4;
#pragma unroll
        for (uint32_t value = 0; value < Count; value++)
#pragma unroll
            for (uint32_t quad = 0; quad < LANE_QUADS; quad++)
                visit(held[value][quad],
                      as<float4>(own + value * DELTA_HEAD_SIZE + quad * KEY_LANES * 4));
    }
};

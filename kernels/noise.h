/* Counter-based randomness, the same on every back end: a value depends on its key alone. */
#pragma once

#include <stdint.h>

#include "base/rng.h"
#include "kernels/step.h"

/* 64 random bits for a draw. `attempt` counts the draws made for one token. */
HOST_AND_DEVICE static inline uint64_t sampling_noise(const struct output_request *request,
                                                      uint32_t attempt)
{
    uint64_t key = rng_mix(request->params.seed);
    key = rng_mix(key ^ ((uint64_t)request->choice << 32 | request->position));
    return rng_mix(key ^ attempt);
}

#define LARGEST_WEIGHT_NOISE 3.4641016F

/* A dummy weight: roughly normal (the sum of four uniform values), with mean 0 and variance 1. */
HOST_AND_DEVICE static inline float weight_noise(uint64_t seed, uint32_t row, uint32_t column)
{
    uint64_t bits = rng_mix(rng_mix(seed) ^ ((uint64_t)row << 32 | column));
    int32_t sum = 0;
    for (int part = 0; part < 4; part++)
        sum += (int32_t)(bits >> (16 * part) & 0xFFFF);
    return (float)(sum - 2 * 0xFFFF) * (1.7320508F / 65536);
}

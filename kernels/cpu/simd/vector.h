/* A vector of the width that this file is being compiled for, and what C's operators lack. */
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "kernels/cpu/simd/routines.h"

/* Inlined so that constant arguments choose the code and arrays of vectors become registers. */
#define SPECIALIZED static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

#if defined(__AVX512F__)
enum {
    LANES = 16
};
#elif defined(__AVX2__)
enum {
    LANES = 8
};
#else
enum {
    LANES = 4
};
#endif

typedef float floats __attribute__((vector_size(LANES * 4)));
typedef uint32_t words __attribute__((vector_size(LANES * 4)));
typedef int32_t conditions __attribute__((vector_size(LANES * 4)));
typedef uint16_t halves __attribute__((vector_size(LANES * 2)));
typedef uint8_t octets __attribute__((vector_size(LANES)));

SPECIALIZED floats splat(float value)
{
    return value - (floats){0};
}

SPECIALIZED floats load(const float *values)
{
    floats vector;
    memcpy(&vector, values, sizeof vector);
    return vector;
}

SPECIALIZED void store(float *values, floats vector)
{
    memcpy(values, &vector, sizeof vector);
}

SPECIALIZED floats choose(conditions condition, floats if_true, floats if_false)
{
    return (floats)((condition & (conditions)if_true) | (~condition & (conditions)if_false));
}

/* `second` where either is NaN. */
SPECIALIZED floats larger(floats first, floats second)
{
#if defined(__AVX512F__)
    return _mm512_max_ps(first, second);
#elif defined(__AVX2__)
    return _mm256_max_ps(first, second);
#else
    return choose(first > second, first, second);
#endif
}

SPECIALIZED floats multiply_add(floats left, floats right, floats sum)
{
#if defined(__AVX512F__)
    return _mm512_fmadd_ps(left, right, sum);
#elif defined(__AVX2__)
    return _mm256_fmadd_ps(left, right, sum);
#elif defined(FP_FAST_FMAF)
    for (int lane = 0; lane < LANES; lane++)
        sum[lane] = fmaf(left[lane], right[lane], sum[lane]);
    return sum;
#else
    return left * right + sum; /* fmaf in software would be many times slower. */
#endif
}

/* Adds SUM_LANES parts by halves: lane i takes i + 8, then i + 4, i + 2 and i + 1. */
SPECIALIZED float fold(const floats parts[SUM_LANES / LANES])
{
    float lanes[SUM_LANES];
    memcpy(lanes, parts, sizeof lanes);
    UNROLLED
    for (int distance = SUM_LANES / 2; distance > 0; distance /= 2) {
        for (int lane = 0; lane < distance; lane++)
            lanes[lane] += lanes[lane + distance];
    }
    return lanes[0];
}

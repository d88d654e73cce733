/* The number formats of stored tensors. */
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "kernels/dtype.h"

static inline float float16_value(uint16_t bits)
{
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    float size = ldexpf((float)(exponent ? fraction + 1024 : 2 * fraction), exponent - 25);
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

/* Not for DTYPE_FP8. */
static inline void dtype_to_floats(enum dtype dtype, const void *stored, size_t count,
                                   float *values)
{
    const uint16_t *halves = stored;
    if (dtype == DTYPE_FLOAT32)
        memcpy(values, stored, count * sizeof *values);
    for (size_t i = 0; dtype == DTYPE_FLOAT16 && i < count; i++)
        values[i] = float16_value(halves[i]);
    for (size_t i = 0; dtype == DTYPE_BFLOAT16 && i < count; i++)
        memcpy(&values[i], &(uint32_t){(uint32_t)halves[i] << 16}, sizeof *values);
}

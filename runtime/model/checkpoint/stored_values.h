/* The number formats of stored tensors. */
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "kernels/element.h"

/* A sign, 5 bits of exponent with a bias of 15, and 10 bits of fraction. */
static inline float float16_value(uint16_t bits)
{
    int exponent = (bits >> 10) & 0x1F;
    int fraction = bits & 0x3FF;
    float size;
    if (exponent == 0x1F)
        size = fraction ? NAN : INFINITY;
    else if (exponent == 0)
        size = ldexpf((float)fraction, 1 - 15 - 10);
    else
        size = ldexpf((float)(0x400 + fraction), exponent - 15 - 10);
    return bits >> 15 ? -size : size;
}

static inline float bfloat16_value(uint16_t bits)
{
    uint32_t wide = (uint32_t)bits << 16;
    float value;
    memcpy(&value, &wide, sizeof value);
    return value;
}

/* Not for ELEMENT_E4M3. */
static inline void elements_to_floats(enum element element, const void *stored, size_t count,
                                      float *values)
{
    if (element == ELEMENT_FLOAT32) {
        memcpy(values, stored, count * sizeof *values);
        return;
    }
    const uint16_t *halves = stored;
    for (size_t i = 0; i < count; i++)
        values[i] =
            element == ELEMENT_FLOAT16 ? float16_value(halves[i]) : bfloat16_value(halves[i]);
}

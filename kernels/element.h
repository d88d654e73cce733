/* How one number is stored, in a file or on a device. */
#pragma once

#include <stddef.h>

#include "kernels/dtype.h"

enum element {
    ELEMENT_NONE,
    ELEMENT_FLOAT32,
    ELEMENT_BFLOAT16,
    ELEMENT_FLOAT16,
    ELEMENT_E4M3, /* FP8. It has no infinities. */
};

#define LARGEST_E4M3 448.0F

static inline size_t element_bytes(enum element element)
{
    switch (element) {
    case ELEMENT_FLOAT32:
        return 4;
    case ELEMENT_BFLOAT16:
    case ELEMENT_FLOAT16:
        return 2;
    case ELEMENT_E4M3:
        return 1;
    default:
        return 0;
    }
}

static inline enum element element_of(enum dtype dtype)
{
    if (dtype == DTYPE_FLOAT32)
        return ELEMENT_FLOAT32;
    return dtype == DTYPE_BFLOAT16 ? ELEMENT_BFLOAT16 : ELEMENT_FLOAT16;
}

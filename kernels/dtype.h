/* The number formats of weights and activations. */
#pragma once

#include <stddef.h>

enum dtype {
    DTYPE_FLOAT32,
    DTYPE_BFLOAT16,
    DTYPE_FLOAT16,
    DTYPE_FP8, /* E4M3 with a scale for each row. For matrices only. */
};

static inline size_t dtype_size(enum dtype dtype)
{
    if (dtype == DTYPE_FLOAT32)
        return 4;
    return dtype == DTYPE_FP8 ? 1 : 2;
}

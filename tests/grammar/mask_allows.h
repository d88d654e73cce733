/* Reads a mask as kernels/step.h lays it out, without the help of the code under test. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline bool mask_allows(const uint32_t *mask, int32_t token)
{
    return (mask[token / 32] >> (token % 32)) & 1;
}

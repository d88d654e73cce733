/* A number that the host prepares for kernels to divide by. A true division takes a lone thread
 * about as long as a load from L2, and this three instructions (Granlund and Montgomery, 1994). */
#pragma once

#include <stdint.h>

#include "base/host_and_device.h"

struct divisor {
    uint32_t value;
    uint32_t multiplier;
    uint32_t shift;
};

/* 0 counts as 1. Both this number and those that it divides are below 2^31. */
static inline struct divisor divisor_of(uint32_t value)
{
    struct divisor divisor = {value > 0 ? value : 1, 0, 0};
    while (1U << divisor.shift < divisor.value)
        divisor.shift++;
    uint64_t excess = (1U << divisor.shift) - divisor.value;
    divisor.multiplier = (uint32_t)((excess << 32) / divisor.value + 1);
    return divisor;
}

HOST_AND_DEVICE static inline uint32_t quotient_by(uint32_t number, struct divisor divisor)
{
    return ((uint32_t)((uint64_t)number * divisor.multiplier >> 32) + number) >> divisor.shift;
}

HOST_AND_DEVICE static inline uint32_t remainder_by(uint32_t number, struct divisor divisor)
{
    return number - quotient_by(number, divisor) * divisor.value;
}

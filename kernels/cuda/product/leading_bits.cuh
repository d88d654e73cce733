/* FP8 tensor cores cut each product 13 bits below the leading bit of the sum, so a sum must not
 * grow for long. After each stretch of the depth, its leading bits are set aside as a BF16 value,
 * and only the exact remainder stays. Beside a second set of FP32 sums, that takes half the
 * registers, which leaves room for the widest tiles. */
#pragma once

#include "kernels/cuda/device/numbers.cuh"

template <uint32_t Count>
struct LeadingBits {
    uint32_t pairs[Count / 2] = {};

    /* The second value keeps the first's bits below its own. It is as near to its sum with them,
     * and masking them would cost an instruction. */
    METHOD float2 set_aside(uint32_t pair) const
    {
        return make_float2(__uint_as_float(pairs[pair] << 16), __uint_as_float(pairs[pair]));
    }

    METHOD void give_back(float (&sums)[Count]) const
    {
#pragma unroll
        for (uint32_t i = 0; i < Count / 2; i++) {
            const float2 leading = set_aside(i);
            sums[2 * i] += leading.x;
            sums[2 * i + 1] += leading.y;
        }
    }

    METHOD void take(float (&sums)[Count])
    {
        constexpr uint32_t UPPER_HALVES = 0x7632;
#pragma unroll
        for (uint32_t i = 0; i < Count / 2; i++) {
            pairs[i] = __byte_perm(__float_as_uint(sums[2 * i]), __float_as_uint(sums[2 * i + 1]),
                                   UPPER_HALVES);
            const float2 leading = set_aside(i);
            sums[2 * i] -= leading.x;
            sums[2 * i + 1] -= leading.y;
        }
    }
};

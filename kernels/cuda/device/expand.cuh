/* Arithmetic on pairs of 16-bit values, and how 8-bit and 4-bit numbers become such pairs.
 *
 * A small float whose exponent and fraction are placed at the bottom of the wider exponent keeps
 * its value, subnormal or not, but for a power of two. One exact product restores that. */
#pragma once

#include <cuda/std/type_traits>
#include <cuda_bf16.h>

#include "kernels/cuda/device/numbers.cuh"

constexpr uint32_t BOTH_HALVES = 0x10001;

template <bool Half>
struct Pairs {
    using Native = cuda::std::conditional_t<Half, __half2, __nv_bfloat162>;

    static constexpr uint32_t FRACTION_BITS = Half ? 10 : 7;
    static constexpr int EXPONENT_BIAS = Half ? 15 : 127;
    static constexpr int E4M3_DEFICIT = EXPONENT_BIAS - 7;
    static constexpr int E2M1_DEFICIT = EXPONENT_BIAS - 1;

    DEVICE constexpr uint32_t power_of_two(int exponent)
    {
        return (uint32_t(EXPONENT_BIAS + exponent) << FRACTION_BITS) * BOTH_HALVES;
    }

    DEVICE uint32_t multiply(uint32_t a, uint32_t b)
    {
        return bits(__hmul2_rn(native(a), native(b)));
    }

    DEVICE uint32_t multiply_add(uint32_t a, uint32_t b, uint32_t c)
    {
        return bits(__hfma2(native(a), native(b), native(c)));
    }

    DEVICE uint32_t subtract(uint32_t a, uint32_t b)
    {
        return bits(__hsub2_rn(native(a), native(b)));
    }

    /* In each half. As with fmaxf, a NaN loses. */
    DEVICE uint32_t larger_magnitudes(uint32_t largest, uint32_t pair)
    {
        return bits(__hmax2(native(largest), __habs2(native(pair))));
    }

    /* One of the two values, twice. */
    DEVICE uint32_t repeat(uint32_t pair, bool second)
    {
        Native both = native(pair);
        return bits(second ? Native(both.y, both.y) : Native(both.x, both.x));
    }

    /* Two E4M3 codes share 16 bits, with the first already in its place. Each half of the
     * arguments may hold a code. */
    DEVICE uint32_t join_e4m3(uint32_t first, uint32_t second)
    {
        auto part = [](uint32_t codes, uint32_t mask) { return codes & mask * BOTH_HALVES; };
        uint32_t placed = part(first, 0x80) << 8 | part(first, 0x7F) << (FRACTION_BITS - 3);
        if (Half)
            return placed | part(second, 0x80) << 7 | part(second, 0x7F);
        return placed | part(second, 0x70) << 8 | part(second, 0x80) << 4 | part(second, 0x0F);
    }

    /* Of two such joins, the pair of firsts or of seconds, too small by 2^E4M3_DEFICIT. */
    DEVICE uint32_t place_e4m3(uint32_t joins, bool seconds)
    {
        constexpr uint32_t PLACE = (0x8000 | 0x7F << (FRACTION_BITS - 3)) * BOTH_HALVES;
        if (!seconds)
            return joins & PLACE;
        if (Half)
            return blend(joins << 1, joins << 7, 0x8000 * BOTH_HALVES) & PLACE;
        return blend(joins << 4, joins >> 4, 0x80F0 * BOTH_HALVES) & PLACE;
    }

    DEVICE uint32_t from_e4m3(uint32_t joins, bool seconds)
    {
        return multiply(place_e4m3(joins, seconds), power_of_two(E4M3_DEFICIT));
    }

    /* These take nibble `index` of each half of the word. */

    DEVICE uint32_t from_e2m1(uint32_t nibbles, uint32_t index)
    {
        constexpr uint32_t PLACE = (0x8000 | 7 << (FRACTION_BITS - 1)) * BOTH_HALVES;
        uint32_t on_top = nibbles << (12 - 4 * index);
        uint32_t placed = blend(on_top, on_top >> (13 - FRACTION_BITS), 0x8000 * BOTH_HALVES);
        return multiply(placed & PLACE, power_of_two(E2M1_DEFICIT));
    }

    /* Under this, the fraction's last bit counts ones. */
    static constexpr uint32_t WHOLE_BASE =
        ((EXPONENT_BIAS + FRACTION_BITS) << FRACTION_BITS) * BOTH_HALVES;

    DEVICE uint32_t above_whole_base(uint32_t nibbles, uint32_t index)
    {
        return blend(nibbles >> 4 * index, WHOLE_BASE, 0xF * BOTH_HALVES);
    }

  private:
    /* The compiler would spend two instructions on it. */
    DEVICE uint32_t blend(uint32_t inside, uint32_t outside, uint32_t mask)
    {
        uint32_t blended;
        asm("lop3.b32 %0, %1, %2, %3, 0xE4;"
            : "=r"(blended)
            : "r"(inside), "r"(outside), "r"(mask));
        return blended;
    }

    DEVICE Native native(uint32_t pair)
    {
        return as<Native>(&pair);
    }

    DEVICE uint32_t bits(Native pair)
    {
        return as<uint32_t>(&pair);
    }
};

DEVICE uint32_t e4m3_code(float value)
{
    return __nv_cvt_float_to_fp8(value, __NV_SATFINITE, __NV_E4M3);
}

DEVICE uint32_t join_e4m3(uint32_t first, uint32_t second, bool half)
{
    return half ? Pairs<true>::join_e4m3(first, second) : Pairs<false>::join_e4m3(first, second);
}

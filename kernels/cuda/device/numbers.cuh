/* Conversions between FP32 and the stored formats. `half` chooses FP16 over BF16. */
#pragma once

#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "kernels/cuda/device/threads.cuh"
#include "kernels/element.h"

constexpr float LOG2_E = 1.4426950408889634F;

DEVICE float fast_exp2(float exponent)
{
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
    return power;
}

/* 1 / (1 + 2^exponent) */
DEVICE float logistic(float exponent)
{
    float reciprocal;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(1 + fast_exp2(exponent)));
    return reciprocal;
}

DEVICE float sigmoid(float x)
{
    return logistic(-LOG2_E * x);
}

/* Unlike fminf, it keeps a NaN. */
DEVICE float at_most(float value, float limit)
{
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(value) : "f"(limit));
    return value;
}

DEVICE uint32_t pack_pair(float first, float second, bool half)
{
    uint32_t pair;
    if (half)
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    else
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
}

DEVICE float2 unpack_pair(uint32_t pair, bool half)
{
    if (half)
        return __half22float2(__halves2half2(__ushort_as_half(pair), __ushort_as_half(pair >> 16)));
    return make_float2(__uint_as_float(pair << 16), __uint_as_float(pair & 0xFFFF0000));
}

/* For the pair of the values `first` and `first + 1`: a mask of those below `count`. */
DEVICE uint32_t halves_below(uint32_t first, uint32_t count)
{
    return first + 1 < count ? UINT32_MAX : first < count ? UINT16_MAX : 0;
}

/* Eight neighbouring values: one 16-byte chunk of a 16-bit format. */
constexpr uint32_t OCTET = 8;

struct Octet {
    float at[OCTET];
};

DEVICE Octet unpack_octet(uint4 chunk, bool half)
{
    float2 a = unpack_pair(chunk.x, half);
    float2 b = unpack_pair(chunk.y, half);
    float2 c = unpack_pair(chunk.z, half);
    float2 d = unpack_pair(chunk.w, half);
    return {{a.x, a.y, b.x, b.y, c.x, c.y, d.x, d.y}};
}

DEVICE uint4 pack_octet(const Octet &octet, bool half)
{
    const float *at = octet.at;
    return make_uint4(pack_pair(at[0], at[1], half), pack_pair(at[2], at[3], half),
                      pack_pair(at[4], at[5], half), pack_pair(at[6], at[7], half));
}

DEVICE Octet join_quads(float4 low, float4 high)
{
    return {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
}

DEVICE Octet load_octet(const float *values)
{
    const float4 *quads = reinterpret_cast<const float4 *>(values);
    return join_quads(quads[0], quads[1]);
}

DEVICE void add_octet(Octet &sum, const Octet &term)
{
#pragma unroll
    for (uint32_t i = 0; i < OCTET; i++)
        sum.at[i] += term.at[i];
}

DEVICE float largest_magnitude(const Octet &octet, float largest)
{
#pragma unroll
    for (uint32_t i = 0; i < OCTET; i++)
        largest = fmaxf(largest, fabsf(octet.at[i]));
    return largest;
}

/* The scale under which a row's largest magnitude becomes the largest FP8 value. */
DEVICE float fp8_scale(float largest)
{
    return largest > 0 ? largest / LARGEST_E4M3 : 1;
}

/* For the 16 neighbouring lanes that hold one block of a row, an octet each. */
DEVICE float fp8_block_scale(const Octet &octet)
{
    const uint32_t lanes = mask_of_neighbours(16);
    /* Magnitudes are ordered as their bits are. */
    uint32_t largest = __reduce_max_sync(lanes, __float_as_uint(largest_magnitude(octet, 0)));
    return fp8_scale(__uint_as_float(largest));
}

/* For all threads of a block, once in a kernel. */
DEVICE float fp8_row_scale(float own_largest)
{
    __shared__ uint32_t of_warp[WARP];
    const uint32_t in_warp = __reduce_max_sync(ALL_LANES, __float_as_uint(own_largest));
    if (lane_index() == 0)
        of_warp[threadIdx.x / WARP] = in_warp;
    __syncthreads();
    const uint32_t other = lane_index() < blockDim.x / WARP ? of_warp[lane_index()] : 0;
    return fp8_scale(__uint_as_float(__reduce_max_sync(ALL_LANES, other)));
}

/* In the two lowest bytes. */
DEVICE uint32_t e4m3_codes(float first, float second)
{
    return __nv_cvt_float2_to_fp8x2(make_float2(first, second), __NV_SATFINITE, __NV_E4M3);
}

/* Rounds the quotients of a true division by a scale. Correcting each product with the reciprocal
 * once gives those that FP8 can hold, in a third of the instructions. */
struct Fp8Rounding {
    float divisor;
    float reciprocal;
    /* An extreme scale and its values are first brought nearer to 1, by a power of two. */
    float shift;

    METHOD explicit Fp8Rounding(float scale)
        : shift(scale < 0x1p-64F  ? 0x1p64F
                : scale > 0x1p64F ? 0x1p-64F
                                  : 1)
    {
        divisor = scale * shift;
        reciprocal = 1 / divisor;
    }

    METHOD uint2 operator()(Octet octet) const
    {
        if (shift != 1) {
#pragma unroll
            for (float &x : octet.at)
                x *= shift;
        }
#pragma unroll
        for (float &x : octet.at) {
            float guess = x * reciprocal;
            x = fmaf(fmaf(guess, divisor, -x), -reciprocal, guess);
        }
        const float *at = octet.at;
        return make_uint2(e4m3_codes(at[0], at[1]) | e4m3_codes(at[2], at[3]) << 16,
                          e4m3_codes(at[4], at[5]) | e4m3_codes(at[6], at[7]) << 16);
    }
};

template <typename Value>
DEVICE Value &as(void *address)
{
    return *static_cast<Value *>(address);
}

template <typename Value>
DEVICE const Value &as(const void *address)
{
    return *static_cast<const Value *>(address);
}

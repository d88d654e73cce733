/* Between FP32 and the 16-bit types, rounding to nearest with ties to even. NaN stays NaN. */
#pragma once

#include "kernels/cpu/simd/vector.h"

#define SIGN_BIT 0x80000000U

SPECIALIZED words extend(halves packed)
{
#if defined(__AVX512F__)
    return (words)_mm512_cvtepu16_epi32((__m256i)packed);
#elif defined(__AVX2__)
    return (words)_mm256_cvtepu16_epi32((__m128i)packed);
#else
    return __builtin_convertvector(packed, words);
#endif
}

SPECIALIZED conditions is_nan(floats values)
{
    return (conditions)((words)values & ~SIGN_BIT) > 0x7F800000;
}

SPECIALIZED floats round_to_bfloat16(floats values)
{
    words bits = (words)values;
    bits = (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000;
    return choose(is_nan(values), splat(NAN), (floats)bits);
}

SPECIALIZED floats from_float16(halves packed)
{
#if defined(__AVX512F__)
    return _mm512_cvtph_ps((__m256i)packed);
#elif defined(__AVX2__)
    return _mm256_cvtph_ps((__m128i)packed);
#else
    words bits = extend(packed);
    /* The product moves the exponent's bias from 15 to 127, for subnormal values too. */
    floats size = (floats)((bits & 0x7FFF) << 13) * 0x1p112F;
    size = choose(size >= 0x1p16F, (floats)((words)size | 0x7F800000), size);
    return (floats)((words)size | (bits & 0x8000) << 16);
#endif
}

SPECIALIZED halves to_float16(floats values)
{
#if defined(__AVX512F__)
    return (halves)_mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT);
#elif defined(__AVX2__)
    return (halves)_mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT);
#else
    floats size = (floats)((words)values & ~SIGN_BIT);
    /* Adding 2^13 times a value's leading power of two rounds off all but 11 of its bits. */
    floats rounder = larger((floats)((words)size & 0x7F800000), splat(0x1p-14F)) * 0x1p13F;
    floats rounded = choose(size >= 65520.0F, splat(0x1p16F), size + rounder - rounder);
    words bits = (words)(rounded * 0x1p-112F) >> 13 & 0x7FFF;
    return __builtin_convertvector(bits | ((words)values & SIGN_BIT) >> 16, halves);
#endif
}

SPECIALIZED floats load_as(const void *elements, enum dtype dtype)
{
    if (dtype == DTYPE_FLOAT32)
        return load(elements);
    halves packed;
    memcpy(&packed, elements, sizeof packed);
    return dtype == DTYPE_BFLOAT16 ? (floats)(extend(packed) << 16) : from_float16(packed);
}

SPECIALIZED void store_as(void *elements, floats values, enum dtype dtype)
{
    if (dtype == DTYPE_FLOAT32) {
        store(elements, values);
        return;
    }
    halves packed = dtype == DTYPE_BFLOAT16
                        ? __builtin_convertvector((words)round_to_bfloat16(values) >> 16, halves)
                        : to_float16(values);
    memcpy(elements, &packed, sizeof packed);
}

SPECIALIZED floats round_to(floats values, enum dtype dtype)
{
    if (dtype == DTYPE_BFLOAT16)
        return round_to_bfloat16(values);
    return dtype == DTYPE_FLOAT16 ? from_float16(to_float16(values)) : values;
}

SPECIALIZED void convert(void *output, enum dtype output_dtype, const void *input,
                         enum dtype input_dtype, size_t count, enum dtype precision)
{
    char *to = output;
    const char *from = input;
    for (; count >= LANES; count -= LANES) {
        store_as(to, round_to(load_as(from, input_dtype), precision), output_dtype);
        from += LANES * dtype_size(input_dtype);
        to += LANES * dtype_size(output_dtype);
    }
    if (count > 0) {
        float rest[LANES] = {0};
        memcpy(rest, from, count * dtype_size(input_dtype));
        store_as(rest, round_to(load_as(rest, input_dtype), precision), output_dtype);
        memcpy(to, rest, count * dtype_size(output_dtype));
    }
}

static void widen(float *output, const void *input, size_t count, enum dtype dtype)
{
    convert(output, DTYPE_FLOAT32, input, dtype, count, DTYPE_FLOAT32);
}

static void narrow(void *output, const float *input, size_t count, enum dtype dtype)
{
    convert(output, dtype, input, DTYPE_FLOAT32, count, DTYPE_FLOAT32);
}

static void round_values(float *output, const float *input, size_t count, enum dtype dtype)
{
    convert(output, DTYPE_FLOAT32, input, DTYPE_FLOAT32, count, dtype);
}

static void store_tile(float *output, size_t stride, const struct tile *tile, uint32_t row_count,
                       uint32_t columns, enum dtype dtype)
{
    for (uint32_t row = 0; row < row_count; row++) {
        for (uint32_t column = 0; column < columns; column += LANES) {
            floats rounded = round_to(load(&tile->values[row][column]), dtype);
            store(output + row * stride + column, rounded);
        }
    }
}

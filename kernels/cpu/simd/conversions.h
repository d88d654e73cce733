/* Between FP32 and the narrower types, rounding to nearest with ties to even. NaN stays NaN. */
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

/* E4M3's bits, moved to FP16's places, are worth 256 times less. */
SPECIALIZED floats from_e4m3(octets packed)
{
    halves bits = __builtin_convertvector(packed, halves);
    halves size = (bits & 0x7F) << 7;
    size |= (halves)(size == 0x7F << 7) & 0x7E00; /* The one NaN. */
    return from_float16(size | (bits & 0x80) << 8) * 0x1p8F;
}

/* Beyond the largest value it saturates, as a GPU's conversion does. */
SPECIALIZED octets to_e4m3(floats values)
{
    floats size = (floats)((words)values & ~SIGN_BIT);
    size = choose(size > LARGEST_E4M3, splat(LARGEST_E4M3), size);
    /* Adding 2^20 times a value's leading power of two rounds off all but 4 of its bits. */
    floats rounder = larger((floats)((words)size & 0x7F800000), splat(0x1p-6F)) * 0x1p20F;
    words bits = extend(to_float16((size + rounder - rounder) * 0x1p-8F)) >> 7;
    bits = (bits | (words)is_nan(values)) & 0x7F;
    return __builtin_convertvector(bits | ((words)values & SIGN_BIT) >> 24, octets);
}

SPECIALIZED floats load_as(const void *elements, enum element element)
{
    if (element == ELEMENT_FLOAT32)
        return load(elements);
    if (element == ELEMENT_E4M3) {
        octets bytes;
        memcpy(&bytes, elements, sizeof bytes);
        return from_e4m3(bytes);
    }
    halves packed;
    memcpy(&packed, elements, sizeof packed);
    return element == ELEMENT_BFLOAT16 ? (floats)(extend(packed) << 16) : from_float16(packed);
}

SPECIALIZED void store_as(void *elements, floats values, enum element element)
{
    if (element == ELEMENT_FLOAT32) {
        store(elements, values);
        return;
    }
    if (element == ELEMENT_E4M3) {
        octets bytes = to_e4m3(values);
        memcpy(elements, &bytes, sizeof bytes);
        return;
    }
    halves packed = element == ELEMENT_BFLOAT16
                        ? __builtin_convertvector((words)round_to_bfloat16(values) >> 16, halves)
                        : to_float16(values);
    memcpy(elements, &packed, sizeof packed);
}

SPECIALIZED floats round_to(floats values, enum element element)
{
    if (element == ELEMENT_BFLOAT16)
        return round_to_bfloat16(values);
    if (element == ELEMENT_E4M3)
        return from_e4m3(to_e4m3(values));
    return element == ELEMENT_FLOAT16 ? from_float16(to_float16(values)) : values;
}

SPECIALIZED void convert(void *output, enum element output_element, const void *input,
                         enum element input_element, size_t count, enum element precision)
{
    char *to = output;
    const char *from = input;
    for (; count >= LANES; count -= LANES) {
        store_as(to, round_to(load_as(from, input_element), precision), output_element);
        from += LANES * element_bytes(input_element);
        to += LANES * element_bytes(output_element);
    }
    if (count > 0) {
        float rest[LANES] = {0};
        memcpy(rest, from, count * element_bytes(input_element));
        store_as(rest, round_to(load_as(rest, input_element), precision), output_element);
        memcpy(to, rest, count * element_bytes(output_element));
    }
}

static void widen(float *output, const void *input, size_t count, enum element element)
{
    convert(output, ELEMENT_FLOAT32, input, element, count, ELEMENT_FLOAT32);
}

static void narrow(void *output, const float *input, size_t count, enum element element)
{
    convert(output, element, input, ELEMENT_FLOAT32, count, ELEMENT_FLOAT32);
}

static void round_values(float *output, const float *input, size_t count, enum element element)
{
    convert(output, ELEMENT_FLOAT32, input, ELEMENT_FLOAT32, count, element);
}

static float fit_to_e4m3(float *output, const float *input, size_t count)
{
    float largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fabsf(input[i]) > largest ? fabsf(input[i]) : largest;
    float scale = largest > 0 ? largest / LARGEST_E4M3 : 1;
    for (size_t i = 0; i < count; i++)
        output[i] = input[i] / scale;
    round_values(output, output, count, ELEMENT_E4M3);
    return scale;
}

static void store_tile(float *output, size_t stride, const struct tile *tile, uint32_t row_count,
                       uint32_t columns, enum element element)
{
    for (uint32_t row = 0; row < row_count; row++) {
        for (uint32_t column = 0; column < columns; column += LANES) {
            floats rounded = round_to(load(&tile->values[row][column]), element);
            store(output + row * stride + column, rounded);
        }
    }
}

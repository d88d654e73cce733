/* The number formats, from their definitions and not from any back end's code. */
#pragma once

#include <math.h>
#include <string.h>

#include "base/invariant.h"
#include "kernels/element.h"

struct number_format {
    int exponent_bits;
    int fraction_bits;
};

static inline struct number_format format_of(enum element element)
{
    static const struct number_format formats[] = {
        [ELEMENT_FLOAT32] = {8, 23},
        [ELEMENT_BFLOAT16] = {8, 7},
        [ELEMENT_FLOAT16] = {5, 10},
        [ELEMENT_E4M3] = {4, 3},
    };
    assert(formats[element].exponent_bits > 0);
    return formats[element];
}

static inline double power_of_two(int exponent)
{
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline int lowest_exponent(enum element element)
{
    return 2 - (1 << (format_of(element).exponent_bits - 1));
}

static inline int exponent_in(enum element element, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int exponent = (int)(bits >> 52 & 0x7FF) - 1023;
    return exponent > lowest_exponent(element) ? exponent : lowest_exponent(element);
}

/* The distance between the format's values around `value`. */
static inline double spacing(enum element element, double value)
{
    return power_of_two(exponent_in(element, value) - format_of(element).fraction_bits);
}

/* To nearest, ties to even. The value must be within the format's range. */
static inline double round_as(enum element element, double value)
{
    /* The last bit of this double is worth one spacing, so adding it does the rounding. */
    double rounder = spacing(element, value) * 0x1.8p52;
    return value + rounder - rounder;
}

/* The bits of a value that the format holds exactly. */
static inline uint32_t encode_as(enum element element, double value)
{
    struct number_format format = format_of(element);
    uint32_t steps = (uint32_t)(fabs(value) / spacing(element, value));
    uint32_t binade = (uint32_t)(exponent_in(element, value) - lowest_exponent(element));
    uint32_t sign = value < 0 ? 1U << (format.exponent_bits + format.fraction_bits) : 0;
    return sign | ((binade << format.fraction_bits) + steps);
}

static inline double fp8_scale(const float *row, size_t count)
{
    float largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fabsf(row[i]) > largest ? fabsf(row[i]) : largest;
    return largest > 0 ? largest / LARGEST_E4M3 : 1;
}

/* Near a tie, dividing by the scale and multiplying by its inverse may rightly disagree. */
static inline void clear_fp8_ties(float *row, size_t count)
{
    double scale = fp8_scale(row, count);
    for (size_t i = 0; i < count; i++) {
        double scaled = row[i] / scale;
        if (fabs(scaled - round_as(ELEMENT_E4M3, scaled)) > 0.4999 * spacing(ELEMENT_E4M3, scaled))
            row[i] = 0;
    }
}

static inline void quantize_row(const float *row, size_t count, double *values)
{
    double scale = fp8_scale(row, count);
    for (size_t i = 0; i < count; i++)
        values[i] = round_as(ELEMENT_E4M3, row[i] / scale) * scale;
}

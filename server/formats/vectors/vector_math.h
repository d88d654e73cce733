/* Arithmetic on pooled vectors. Sums are in double, in ascending order of column. */
#pragma once

#include <math.h>
#include <stdint.h>

static inline double vector_dot(const float *a, const float *b, uint32_t count)
{
    double sum = 0;
    for (uint32_t i = 0; i < count; i++)
        sum += (double)a[i] * b[i];
    return sum;
}

/* Never 0, so that a vector of zeros stays one when it is divided by this. */
static inline double vector_length(const float *vector, uint32_t count)
{
    return fmax(sqrt(vector_dot(vector, vector, count)), 1e-12);
}

static inline double vector_cosine(const float *a, const float *b, uint32_t count)
{
    return vector_dot(a, b, count) / (vector_length(a, count) * vector_length(b, count));
}

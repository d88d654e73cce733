/* The norm stage of an operation, on one row or head. simd/rows.h has its order of summation. */
#pragma once

#include "kernels/cpu/state.h"

/* Copies if the norm is off. `output` may be `input`. */
void apply_norm(const struct cpu *cpu, const struct norm *norm, float *output, const float *input,
                size_t count);

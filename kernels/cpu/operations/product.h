/* output = round(f(input x weights + bias)), for the step's rows. */
#pragma once

#include "kernels/cpu/state.h"

struct product {
    const struct activation *input;
    const struct matrix *weights;
    const struct vector *bias;             /* May be NULL. */
    const enum nonlinearity *nonlinearity; /* May be NULL. */
    enum element precision;
    const struct rows *output;
};

void product_run(struct cpu *cpu, const struct product *product);

#include "kernels/cpu/operations/norm.h"

#include <string.h>

#include "kernels/cpu/memory/weights.h"

void apply_norm(const struct cpu *cpu, const struct norm *norm, float *output, const float *input,
                size_t count)
{
    if (!norm->gain) {
        if (output != input)
            memcpy(output, input, count * sizeof(float));
        return;
    }
    struct norm_factors factors = {
        .gain = norm->gain->values,
        .bias = norm->bias ? norm->bias->values : NULL,
        .epsilon = norm->epsilon,
        .centered = norm->centered,
    };
    cpu->routines->normalize(output, input, count, &factors);
}

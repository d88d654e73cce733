#include "kernels/cpu/calls.h"
#include "kernels/cpu/operations/product.h"

void cpu_project_inner(struct backend *backend, const struct inner_args *args)
{
    struct cpu *cpu = cpu_of(backend);
    struct product product = {
        .input = &cpu->activations[ACTIVATION_NORMED],
        .weights = args->weights,
        .bias = args->bias,
        .nonlinearity = &args->nonlinearity,
        .precision = cpu->format.element,
        .output = &cpu->activations[ACTIVATION_INNER],
    };
    product_run(cpu, &product);
}

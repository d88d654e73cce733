#include "kernels/cpu/calls.h"
#include "kernels/cpu/operations/product.h"

void cpu_project_delta(struct backend *backend, const struct delta_args *args)
{
    struct cpu *cpu = cpu_of(backend);
    struct product product = {
        .input = &cpu->activations[args->input],
        .weights = args->weights,
        .precision = cpu->format.element,
        .output = &cpu->activations[ACTIVATION_DELTA],
    };
    product_run(cpu, &product);
}

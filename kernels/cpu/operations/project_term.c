#include "kernels/cpu/calls.h"
#include "kernels/cpu/memory/memory.h"
#include "kernels/cpu/memory/weights.h"
#include "kernels/cpu/operations/product.h"

void cpu_project_term(struct backend *backend, const struct term_args *args)
{
    struct cpu *cpu = cpu_of(backend);
    struct product product = {
        .input = args->input,
        .weights = args->weights,
        .addend = args->addend,
        .precision = cpu->format.element,
        .output = rows_to_write(args->output, ACTIVATION_TERM, args->weights->spec.rows),
    };
    product_run(cpu, &product);
    memory_consume(cpu, args->input);
}

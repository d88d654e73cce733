/* Adds up each row's experts.
 *
 *   input   [pairs, hidden]
 *   output  [rows, hidden]
 *
 * One thread does a whole row. It adds the pairs in ascending order of expert. */
#include <string.h>

#include "kernels/cpu/calls.h"
#include "kernels/cpu/step.h"

struct job {
    const struct cpu *cpu;
    uint32_t pair_count; /* Of each row. */
    uint32_t hidden;
    const struct rows *input;
    const struct rows *output;
};

static void combine_row(void *context, uint32_t row, uint32_t thread)
{
    (void)thread;
    const struct job *job = context;
    const struct pair *pairs = job->cpu->routes.pairs + (size_t)row * job->pair_count;
    float *sums = row_of(job->output, row);
    memset(sums, 0, job->hidden * sizeof *sums);
    for (uint32_t i = 0; i < job->pair_count; i++)
        job->cpu->routines->add_scaled(sums, row_of(job->input, pairs[i].place), pairs[i].weight,
                                       job->hidden);
    job->cpu->routines->round(sums, sums, job->hidden, job->cpu->format.element);
}

void cpu_combine(struct backend *backend, const struct combine_args *args)
{
    uint32_t hidden = args->input->columns;
    struct job job = {
        .cpu = cpu_of(backend),
        .pair_count = row_pairs(args->routing),
        .hidden = hidden,
        .input = rows_to_read(args->input, ACTIVATION_PLAIN, hidden),
        .output = rows_to_write(args->output, ACTIVATION_TERM, hidden),
    };
    step_for_each_row(cpu_of(backend), combine_row, &job);
}

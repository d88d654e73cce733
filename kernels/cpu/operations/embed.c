#include <string.h>

#include "kernels/cpu/calls.h"
#include "kernels/cpu/memory/weights.h"
#include "kernels/cpu/step.h"

struct job {
    const struct cpu *cpu;
    const struct matrix *table;
    const struct rows *output;
};

static void embed_row(void *context, uint32_t row, uint32_t thread)
{
    (void)thread;
    const struct job *job = context;
    const struct cpu *cpu = job->cpu;
    const struct backend_config *config = &cpu->base.config;
    const uint32_t *share = &config->vocabulary_starts[config->rank];
    uint32_t token = (uint32_t)cpu->step.places[row].token;
    float *output = row_of(job->output, row);
    if (token >= share[0] && token < share[1])
        matrix_read_row(cpu, job->table, token - share[0], output);
    else
        memset(output, 0, job->table->spec.columns * sizeof(float));
}

void cpu_embed(struct backend *backend, const struct embed_args *args)
{
    struct job job = {
        .cpu = cpu_of(backend),
        .table = args->table,
        .output = rows_to_write(args->output, ACTIVATION_TERM, args->table->spec.columns),
    };
    step_for_each_row(cpu_of(backend), embed_row, &job);
}

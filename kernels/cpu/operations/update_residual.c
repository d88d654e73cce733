/* Adds a term to the residual, and norms it.
 *
 *   term, residual, normed  [rows, hidden]
 *
 * One thread does a whole row. It adds the ranks in rank order. */
#include <string.h>

#include "kernels/cpu/calls.h"
#include "kernels/cpu/memory/weights.h"
#include "kernels/cpu/operations/norm.h"
#include "kernels/cpu/step.h"

struct job {
    const struct cpu *cpu;
    const struct residual_args *args;
    uint32_t hidden;
    const struct rows *term;
    const struct rows *residual;
    const struct rows *normed;
};

static void sum_ranks(const struct job *job, uint32_t row, float *sum)
{
    const struct cpu *cpu = job->cpu;
    if (!cpu->collective) {
        memcpy(sum, row_of(job->term, row), job->hidden * sizeof(float));
        return;
    }
    memcpy(sum, step_gathered_row(cpu, job->term, 0, row), job->hidden * sizeof(float));
    for (uint32_t rank = 1; rank < cpu->base.config.arithmetic.rank_count; rank++)
        cpu->routines->add(sum, step_gathered_row(cpu, job->term, rank, row), job->hidden);
    cpu->routines->round(sum, sum, job->hidden, cpu->format.element);
}

static void update_row(void *context, uint32_t row, uint32_t thread)
{
    const struct job *job = context;
    const struct cpu *cpu = job->cpu;
    const struct residual_args *args = job->args;
    const struct routines *routines = cpu->routines;
    size_t hidden = job->hidden;

    float *term = scratch_of(cpu, thread);
    sum_ranks(job, row, term);
    if (args->bias)
        routines->add(term, args->bias->values, hidden);
    apply_norm(cpu, &args->post_norm, term, term, hidden);
    if (args->scale != 1)
        routines->scale(term, args->scale, hidden);
    if (args->positions) {
        float *learned = term + hidden;
        matrix_read_row(cpu, args->positions, cpu->step.places[row].position, learned);
        routines->add(term, learned, hidden);
    }

    float *residual = row_of(job->residual, row);
    if (args->first)
        memcpy(residual, term, hidden * sizeof(float));
    else
        routines->add(residual, term, hidden);

    float *normed = row_of(job->normed, row);
    apply_norm(cpu, &args->norm, normed, residual, hidden);
    routines->round(normed, normed, hidden, cpu->format.element);
}

void cpu_update_residual(struct backend *backend, const struct residual_args *args)
{
    struct cpu *cpu = cpu_of(backend);
    uint32_t hidden = args->residual->spec.width;
    struct job job = {
        .cpu = cpu,
        .args = args,
        .hidden = hidden,
        .term = rows_to_read(args->term, ACTIVATION_TERM, hidden),
        .residual = rows_to_write(args->residual, ACTIVATION_RESIDUAL, hidden),
        .normed = rows_to_write(args->normed, ACTIVATION_OPERAND, hidden),
    };
    if (!cpu->collective || step_gather(cpu, job.term))
        step_for_each_row(cpu, update_row, &job);
}

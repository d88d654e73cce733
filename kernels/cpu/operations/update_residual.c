/* Adds a term to the residual, and norms it.
 *
 *   term, residual, normed  [rows, hidden]
 *
 * One thread does a whole row. It adds the ranks in rank order. */
#include <string.h>

#include "kernels/cpu/calls.h"
#include "kernels/cpu/memory/memory.h"
#include "kernels/cpu/memory/weights.h"
#include "kernels/cpu/operations/norm.h"
#include "kernels/cpu/step.h"

struct sum_job {
    const struct cpu *cpu;
    uint32_t hidden;
    const struct rows *term;
};

static void sum_ranks(void *context, uint32_t row, uint32_t thread)
{
    (void)thread;
    const struct sum_job *job = context;
    const struct cpu *cpu = job->cpu;
    float *sum = row_of(job->term, row);
    memcpy(sum, step_gathered_row(cpu, job->term, 0, row), job->hidden * sizeof(float));
    for (uint32_t rank = 1; rank < cpu->base.config.arithmetic.rank_count; rank++)
        cpu->routines->add(sum, step_gathered_row(cpu, job->term, rank, row), job->hidden);
    cpu->routines->round(sum, sum, job->hidden, cpu->format.element);
}

/* The sum takes the place of this rank's part. */
static const struct rows *whole_term(struct cpu *cpu, const struct residual_args *args,
                                     struct activation *term)
{
    uint32_t hidden = args->residual->spec.width;
    struct sum_job job = {cpu, hidden, rows_to_read(term, ACTIVATION_TERM, hidden)};
    if (cpu->collective && !args->terms_are_whole && step_gather(cpu, job.term))
        step_for_each_row(cpu, sum_ranks, &job);
    return job.term;
}

struct normed_rows {
    const struct rows *rows;
    struct norm norm;
};

struct job {
    const struct cpu *cpu;
    const struct residual_args *args;
    uint32_t hidden;
    const struct rows *term; /* These two may be NULL. */
    const struct rows *second_term;
    const struct rows *residual;
    uint32_t normed_count;
    struct normed_rows normed[1 + MAX_FURTHER_NORMS];
};

/* `sum` has room for two rows. */
static void form_sum(const struct job *job, uint32_t row, float *sum)
{
    const struct cpu *cpu = job->cpu;
    const struct residual_args *args = job->args;
    const struct routines *routines = cpu->routines;
    size_t hidden = job->hidden;
    float *spare = sum + hidden;

    memcpy(sum, row_of(job->term, row), hidden * sizeof(float));
    if (args->bias)
        routines->add(sum, args->bias->values, hidden);
    if (job->second_term) {
        apply_norm(cpu, &args->branch_norms[0], sum, sum, hidden);
        apply_norm(cpu, &args->branch_norms[1], spare, row_of(job->second_term, row), hidden);
        routines->add(sum, spare, hidden);
    }
    apply_norm(cpu, &args->post_norm, sum, sum, hidden);
    if (args->scale != 1)
        routines->scale(sum, args->scale, hidden);
    if (args->positions) {
        matrix_read_row(cpu, args->positions, cpu->step.places[row].position, spare);
        routines->add(sum, spare, hidden);
    }
}

static void add_term(const struct job *job, uint32_t row, float *sum)
{
    const struct residual_args *args = job->args;
    const struct routines *routines = job->cpu->routines;
    size_t hidden = job->hidden;

    form_sum(job, row, sum);
    float *residual = row_of(job->residual, row);
    if (args->first) {
        memcpy(residual, sum, hidden * sizeof(float));
    } else {
        routines->add(residual, sum, hidden);
        if (args->residual_scale)
            routines->scale(residual, args->residual_scale->values[0], hidden);
    }
}

static void update_row(void *context, uint32_t row, uint32_t thread)
{
    const struct job *job = context;
    const struct cpu *cpu = job->cpu;
    if (job->term)
        add_term(job, row, scratch_of(cpu, thread));

    for (uint32_t i = 0; i < job->normed_count; i++) {
        float *normed = row_of(job->normed[i].rows, row);
        apply_norm(cpu, &job->normed[i].norm, normed, row_of(job->residual, row), job->hidden);
        cpu->routines->round(normed, normed, job->hidden, cpu->format.element);
    }
}

static void add_normed(struct job *job, struct activation *output, const struct vector *gain)
{
    struct normed_rows *normed = &job->normed[job->normed_count++];
    normed->rows = rows_to_write(output, ACTIVATION_OPERAND, job->hidden);
    normed->norm = job->args->norm;
    normed->norm.gain = gain;
}

void cpu_update_residual(struct backend *backend, const struct residual_args *args)
{
    struct cpu *cpu = cpu_of(backend);
    uint32_t hidden = args->residual->spec.width;
    struct job job = {
        .cpu = cpu,
        .args = args,
        .hidden = hidden,
        .term = args->term ? whole_term(cpu, args, args->term) : NULL,
        .residual = rows_to_write(args->residual, ACTIVATION_RESIDUAL, hidden),
    };
    if (args->second_term)
        job.second_term = whole_term(cpu, args, args->second_term);
    add_normed(&job, args->normed, args->norm.gain);
    for (uint32_t i = 0; i < MAX_FURTHER_NORMS; i++) {
        if (args->further_norms[i].output)
            add_normed(&job, args->further_norms[i].output, args->further_norms[i].gain);
    }
    if (!cpu->step.failed)
        step_for_each_row(cpu, update_row, &job);
    memory_consume(cpu, args->term);
    memory_consume(cpu, args->second_term);
}

/* Queries, keys and values.
 *
 *   NORMED     [rows, hidden]
 *   projected  [rows, query_heads + 2 * kv_heads, head_size]
 *
 * product.c sums over hidden. Then one thread norms, rotates and stores a whole row. */
#include "kernels/cpu/calls.h"
#include "kernels/cpu/memory/pages.h"
#include "kernels/cpu/memory/weights.h"
#include "kernels/cpu/operations/norm.h"
#include "kernels/cpu/operations/product.h"
#include "kernels/cpu/step.h"

struct job {
    const struct cpu *cpu;
    const struct qkv_args *args;
};

static void finish_head(const struct job *job, const struct norm *norm, uint32_t position,
                        float *head)
{
    const struct qkv_args *args = job->args;
    apply_norm(job->cpu, norm, head, head, job->cpu->base.config.shape.head_size);
    if (args->rotation) {
        const float *angles = args->rotation->values + (size_t)position * args->rotary_size;
        job->cpu->routines->rotate(head, angles, args->rotary_size / 2);
    }
}

static void finish_row(void *context, uint32_t row, uint32_t thread)
{
    (void)thread;
    const struct job *job = context;
    const struct cpu *cpu = job->cpu;
    const struct backend_shape *shape = &cpu->base.config.shape;
    const struct row_place *place = &cpu->step.places[row];
    const struct rows *query = &cpu->activations[ACTIVATION_QUERY];
    size_t head_size = shape->head_size;

    float *queries = row_of(&cpu->projected, row);
    for (uint32_t head = 0; head < shape->query_heads; head++)
        finish_head(job, &job->args->query_norm, place->position, queries + head * head_size);
    cpu->routines->round(row_of(query, row), queries, query->width, cpu->format.element);

    for (uint32_t head = 0; head < shape->kv_heads; head++) {
        float *key = queries + query->width + head * head_size;
        finish_head(job, &job->args->key_norm, place->position, key);
        struct head_cache cache = head_cache_of(cpu, place->sequence, job->args->cache, head);
        head_cache_write(&cache, place->position, key, key + shape->kv_heads * head_size);
    }
}

void cpu_project_qkv(struct backend *backend, const struct qkv_args *args)
{
    struct cpu *cpu = cpu_of(backend);
    struct product product = {
        .input = &cpu->activations[ACTIVATION_NORMED],
        .weights = args->weights,
        .bias = args->bias,
        .precision = cpu->format.element,
        .output = &cpu->projected,
    };
    product_run(cpu, &product);
    struct job job = {.cpu = cpu, .args = args};
    step_for_each_row(cpu, finish_row, &job);
}

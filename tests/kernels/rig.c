#include "tests/kernels/rig.h"

#include <check.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

#include "base/arithmetic.h"
#include "base/buffer.h"
#include "kernels/cuda/module.h"
#include "kernels/noise.h"
#include "tests/kernels/rounding.h"
#include "tests/kernels/weights.h"

static const struct cuda_module *cuda_module(void)
{
    static const struct cuda_module *module;
    if (module)
        return module;
    const char *build = getenv("BULKHEAD_BUILD");
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/" CUDA_MODULE_FILE, build ? build : "build");
    void *library = dlopen(path, RTLD_NOW);
    module = library ? dlsym(library, CUDA_MODULE_SYMBOL) : NULL;
    if (!module)
        ck_abort_msg("cannot load %s: %s", path, dlerror());
    return module;
}

static void set_default(uint32_t *size, uint32_t value)
{
    if (*size == 0)
        *size = value;
}

static void complete(struct backend_config *config, const struct variant *variant)
{
    struct backend_shape *shape = &config->shape;
    config->arithmetic.dtype = variant->dtype;
    config->portable = variant->portable;
    config->arithmetic.half_sums = variant->half_accumulator;
    config->threads = MAX(variant->threads, 1);
    set_default(&config->arithmetic.rank_count, 1);
    set_default(&shape->hidden, 64);
    set_default(&shape->inner, 64);
    set_default(&shape->head_size, 64);
    set_default(&shape->kv_heads, 1);
    set_default(&shape->heads_per_kv, 1);
    set_default(&shape->query_heads, shape->kv_heads * shape->heads_per_kv - shape->head_offset);
    set_default(&shape->vocabulary_starts[config->arithmetic.rank_count], 67);
    config->limits.vocabulary = shape->vocabulary_starts[config->arithmetic.rank_count];
    set_default(&config->limits.groups.count, 1);
    set_default(&shape->page_layers, 1);
    set_default(&config->limits.max_rows, 64);
    set_default(&config->limits.max_sequences, 4);
    set_default(&config->limits.max_outputs, config->limits.max_sequences);
    set_default(&config->limits.max_context, config->limits.max_rows);
    set_default(&config->limits.max_history, config->limits.max_context);
}

struct rig *rig_open(const struct variant *variant, struct backend_config config)
{
    complete(&config, variant);
    struct rig *rig = calloc(1, sizeof *rig);
    if (!rig)
        ck_abort_msg("out of memory");
    const struct backend_shape *shape = &config.shape;
    (void)snprintf(
        rig->label, sizeof rig->label,
        "%s%s; hidden %u, inner %u, vocabulary %u, heads of %u: %u query, %u KV, %u per KV, "
        "offset %u",
        variant->name, config.poison ? ", poison" : "", shape->hidden, shape->inner,
        config.limits.vocabulary, shape->head_size, shape->query_heads, shape->kv_heads,
        shape->heads_per_kv, shape->head_offset);

    struct error err = {0};
    enum cpu_instructions instructions = MIN(variant->best_instructions, cpu_best_instructions());
    if (variant->cuda)
        rig->backend = cuda_module()->open(&config, &err);
    else if (variant->portable)
        rig->backend = cpu_backend_open(&config, &err);
    else
        rig->backend = cpu_backend_open_with(&config, instructions, &err);
    if (!rig->backend)
        ck_abort_msg("open failed [%s]: %s", rig->label, err.message);
    rig->variant = variant;
    rig->element = element_of(variant->dtype);
    rig->shape = &rig->backend->config.shape;
    rig->vocabulary = config.limits.vocabulary;
    return rig;
}

void rig_free(struct rig *rig)
{
    if (!rig)
        return;
    rig->backend->calls->free(rig->backend);
    for (size_t i = 0; i < rig->block_count; i++)
        free(rig->blocks[i]);
    free(rig->blocks);
    free(rig);
}

void rig_require(const struct rig *rig, bool succeeded, const char *call, const struct error *err)
{
    if (!succeeded)
        ck_abort_msg("%s failed [%s]: %s", call, rig->label, err->message);
}

void rig_start(struct rig *rig, uint32_t page_count, struct collective *collective)
{
    rig->page_count = page_count;
    RIG_CALL(rig, plan, &rig->plan);
    RIG_CALL(rig, allocate, page_count, collective);
    weights_load(rig);
}

void *rig_memory(struct rig *rig, size_t count, size_t size)
{
    void *block = calloc(MAX(count, 1), size);
    if (!block || !ARRAY_RESERVE(rig->blocks, rig->block_capacity, rig->block_count + 1))
        ck_abort_msg("out of memory");
    rig->blocks[rig->block_count++] = block;
    return block;
}

struct table rig_table(struct rig *rig, uint32_t rows, uint32_t columns)
{
    size_t count = (size_t)rows * columns;
    return (struct table){rows, columns, RIG_ARRAY(rig, float, count)};
}

uint32_t rig_width(const struct rig *rig, enum activation activation)
{
    switch (activation) {
    case ACTIVATION_QUERY:
    case ACTIVATION_ATTENDED:
        return rig->shape->query_heads * rig->shape->head_size;
    case ACTIVATION_INNER:
        return rig->shape->inner;
    case ACTIVATION_LOGITS:
        return rig->vocabulary;
    default:
        return rig->shape->hidden;
    }
}

uint32_t rig_projected_width(const struct rig *rig)
{
    return (rig->shape->query_heads + 2 * rig->shape->kv_heads) * rig->shape->head_size;
}

struct table rig_random_rows(struct rig *rig, enum activation activation, uint32_t rows)
{
    struct table table = rig_table(rig, rows, rig_width(rig, activation));
    bool exact = activation == ACTIVATION_RESIDUAL || activation == ACTIVATION_LOGITS;
    enum element element = exact ? ELEMENT_FLOAT32 : rig->element;
    uint64_t seed = rng_next(&rig->rng);
    for (uint32_t row = 0; row < rows; row++) {
        float *values = table_row(table, row);
        for (uint32_t column = 0; column < table.columns; column++)
            values[column] = (float)round_as(element, weight_noise(seed, row, column));
        if (rig->variant->fp8)
            clear_fp8_ties(values, table.columns);
    }
    return table;
}

int32_t *rig_shuffled(struct rig *rig, uint32_t count)
{
    int32_t *numbers = RIG_ARRAY(rig, int32_t, count);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t other = rng_below(&rig->rng, i + 1);
        numbers[i] = numbers[other];
        numbers[other] = (int32_t)i;
    }
    return numbers;
}

void rig_write(struct rig *rig, enum activation activation, struct table rows)
{
    RIG_CALL(rig, write_activation, activation, rows.rows, rows.values);
}

void rig_read(struct rig *rig, enum activation activation, struct table rows)
{
    RIG_CALL(rig, read_activation, activation, rows.rows, rows.values);
}

static void run_nothing(struct backend *backend, const void *model)
{
    (void)backend;
    (void)model;
}

const struct forward_pass empty_pass = {.run = run_nothing};

static void run_embed(struct backend *backend, const void *args)
{
    backend->operations->embed(backend, args);
}

struct forward_pass embed_pass(const struct embed_args *args)
{
    return (struct forward_pass){run_embed, args};
}

void rig_step(struct rig *rig, const struct batch *batch, struct forward_pass pass,
              const struct sampling *sampling, struct output_result *results)
{
    struct sampling skipping = {.output_count = batch->output_count};
    if (!sampling) {
        struct output_request *requests =
            RIG_ARRAY(rig, struct output_request, batch->output_count);
        for (uint32_t i = 0; i < batch->output_count; i++) {
            requests[i] = (struct output_request){.kind = OUTPUT_SKIP, .mask = NO_MASK};
            requests[i].params.top_logprobs = NO_LOGPROBS;
        }
        skipping.outputs = requests;
        results = RIG_ARRAY(rig, struct output_result, batch->output_count);
    }
    RIG_CALL(rig, forward, batch, &pass);
    RIG_CALL(rig, sample, sampling ? sampling : &skipping);
    RIG_CALL(rig, wait, results);
}

static uint32_t *counting(struct rig *rig, uint32_t count)
{
    uint32_t *numbers = RIG_ARRAY(rig, uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        numbers[i] = i;
    return numbers;
}

struct batch rig_lone_sequence(struct rig *rig, uint32_t first_position, uint32_t row_count,
                               bool all_outputs)
{
    struct batch_sequence *sequence = RIG_ARRAY(rig, struct batch_sequence, 1);
    sequence->row_count = row_count;
    sequence->first_position = first_position;
    uint32_t page_count = pages_for(first_position + row_count);
    return (struct batch){
        .sequence_count = row_count > 0,
        .row_count = row_count,
        .page_count = page_count,
        .output_count = all_outputs ? row_count : 0,
        .sequences = sequence,
        .tokens = RIG_ARRAY(rig, int32_t, row_count),
        .pages = (const int32_t *)counting(rig, page_count),
        .output_rows = counting(rig, row_count),
    };
}

/* Times steps of the CUDA back end alone, whole or in parts, to show where a step's time goes.
 *
 *   step_times 8b|1b OPTIONS PARTS CASE...
 *
 * OPTIONS is bf16, fp8, int4 or mxfp4 for the weights, and may go on with +portable, +pages8 or
 * +adapters, which spreads the sequences over eight adapters.
 * PARTS lists passes, such as "qaoidnl,a,qoidl". Each is a set of letters: q(kv), a(ttention),
 * o(utput), i(nner), d(own), n(orms), l(ogits), and t to sample with a temperature and top_p.
 * A case is SEQUENCESxROWSxCONTEXT, such as 32x1x1024 or 1x2048x2048.
 *
 * A large step's pace follows the card's power, so pages hold random values, and each case runs
 * until the clock has settled. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/scoped.h"
#include "kernels/cuda/module.h"
#include "kernels/cuda/state.h"
#include "kernels/cuda/weights/fill.h"

extern const struct cuda_module bulkhead_cuda_module;

enum {
    VOCABULARY = 128256,
    MOST_LAYERS = 32,
    MOST_ROWS = 8192,
    MOST_SEQUENCES = 512,
    MOST_CONTEXT = 33 << 10,
    PAGE_COUNT = 4608,
    ADAPTER_COUNT = 8,
    ADAPTER_RANK = 16,
    MOST_MATRICES = 4 * MOST_LAYERS + 1,
};

static const double SETTLING_SECONDS = 0.4;
static const double TIMED_SECONDS = 1;

struct projection {
    struct matrix *weights;
    uint32_t rows;
    struct adapter_store *adapters; /* Or NULL. */
};

struct layer {
    struct projection qkv;
    struct projection output;
    struct projection inner;
    struct projection down;
};

struct shape {
    uint32_t hidden;
    uint32_t inner;
    uint32_t head_size;
    uint32_t layer_count;
};

static const struct shape shape_8b = {4096, 14336, 128, 32};
static const struct shape shape_1b = {2048, 8192, 64, 16};

struct model {
    struct backend *backend;
    const struct shape *shape;
    struct activation *residual, *term, *normed, *projected, *query, *attended, *inner;
    struct activation *low, *addend;
    const char *parts;
    struct layer layers[MOST_LAYERS];
    struct projection table;
    struct vector *gain;
    struct vector *rotation;
    struct projection *projections[MOST_MATRICES];
    uint32_t projection_count;
};

static struct error err;

static void require(bool succeeded)
{
    if (succeeded)
        return;
    (void)fprintf(stderr, "%s\n", err.message);
    exit(EXIT_FAILURE);
}

static const struct activation *adapt(const struct model *model,
                                      const struct projection *projection, struct activation *input)
{
    if (!projection->adapters)
        return NULL;
    model->backend->operations->project_adapters(
        model->backend,
        &(struct adapters_args){input, model->low, model->addend, projection->adapters});
    return model->addend;
}

static void project_term(const struct model *model, const struct projection *projection,
                         struct activation *input)
{
    struct term_args term = {input, model->term, projection->weights,
                             adapt(model, projection, input)};
    model->backend->operations->project_term(model->backend, &term);
}

static void update_for(const struct model *model, struct residual_args update,
                       const struct projection *next)
{
    update.sole_reader = next->adapters ? NULL : next->weights;
    model->backend->operations->update_residual(model->backend, &update);
}

static void run_pass(struct backend *backend, const void *context)
{
    const struct model *model = context;
    const struct operations *run = backend->operations;
    const struct shape *shape = model->shape;
    struct residual_args residual = {model->term,   model->residual,
                                     model->normed, .first = true,
                                     .scale = 1,    .norm = {model->gain, NULL, 1e-5F, false}};
    run->embed(backend, &(struct embed_args){model->table.weights, model->term});
    run->update_residual(backend, &residual);
    residual.first = false;
    for (uint32_t i = 0; i < shape->layer_count; i++) {
        const struct layer *layer = &model->layers[i];
        struct cache_place cache = cache_place_of(&backend->config.cache, 0, i);
        struct qkv_args qkv = {model->normed,
                               model->projected,
                               model->query,
                               layer->qkv.weights,
                               .rotation = model->rotation,
                               .rotary_size = shape->head_size,
                               .cache = cache};
        struct attend_args attend = {model->query, model->attended, cache,
                                     .scale = 1 / sqrtf(shape->head_size),
                                     .only_outputs = i + 1 == shape->layer_count};
        struct inner_args inner = {model->normed, model->inner, .weights = layer->inner.weights};
        if (strchr(model->parts, 'q')) {
            qkv.addend = adapt(model, &layer->qkv, qkv.input);
            run->project_qkv(backend, &qkv);
        }
        if (strchr(model->parts, 'a'))
            run->attend(backend, &attend);
        if (i + 1 == shape->layer_count)
            run->keep_outputs(backend, &(struct keep_args){2, {model->residual, model->attended}});
        if (strchr(model->parts, 'o'))
            project_term(model, &layer->output, model->attended);
        if (strchr(model->parts, 'n'))
            update_for(model, residual, &layer->inner);
        if (strchr(model->parts, 'i')) {
            inner.addend = adapt(model, &layer->inner, inner.input);
            run->project_inner(backend, &inner);
        }
        if (strchr(model->parts, 'd'))
            project_term(model, &layer->down, model->inner);
        if (strchr(model->parts, 'n'))
            update_for(model, residual, attend.only_outputs ? &model->table : &layer[1].qkv);
    }
    if (strchr(model->parts, 'l'))
        run->project_logits(backend,
                            &(struct logits_args){model->normed, .weights = model->table.weights});
}

static struct activation *declare_rows(struct model *model, enum activation_kind kind,
                                       uint32_t width)
{
    struct activation_spec spec = {kind, width, .kept = true};
    struct activation *rows = model->backend->calls->declare_activation(model->backend, spec, &err);
    require(rows);
    return rows;
}

static void declare_activations(struct model *model)
{
    const struct shape *shape = model->shape;
    model->residual = declare_rows(model, ACTIVATION_RESIDUAL, shape->hidden);
    model->normed = declare_rows(model, ACTIVATION_OPERAND, shape->hidden);
    model->term = declare_rows(model, ACTIVATION_TERM, shape->hidden);
    model->projected = declare_rows(model, ACTIVATION_PLAIN, 48 * shape->head_size);
    model->query = declare_rows(model, ACTIVATION_PLAIN, shape->hidden);
    model->attended = declare_rows(model, ACTIVATION_OPERAND, shape->hidden);
    model->inner = declare_rows(model, ACTIVATION_OPERAND, shape->inner);
    model->low = declare_rows(model, ACTIVATION_PLAIN, 3 * ADAPTER_RANK);
    model->addend = declare_rows(model, ACTIVATION_PLAIN, 2 * shape->inner);
}

static void declare(struct model *model, struct projection *projection, struct matrix_spec spec)
{
    projection->weights = model->backend->calls->declare_matrix(model->backend, &spec, &err);
    require(projection->weights);
    projection->rows = spec.rows;
    model->projections[model->projection_count++] = projection;
}

static void declare_in_layer(struct model *model, struct projection *projection,
                             struct weight_format format, struct adapter_store_spec parts)
{
    struct backend *backend = model->backend;
    bool gated = parts.part_count == 2;
    declare(
        model, projection,
        (struct matrix_spec){adapter_store_rows(&parts), parts.columns, format, .gated = gated});
    if (backend->config.limits.adapter_slots > 0) {
        projection->adapters = backend->calls->declare_adapter_store(backend, &parts, &err);
        require(projection->adapters);
    }
}

static void write_adapters(struct model *model)
{
    struct backend *backend = model->backend;
    size_t length = 2 * (size_t)model->shape->inner * ADAPTER_RANK;
    SCOPED_MEMORY uint16_t *values = malloc(length * sizeof *values);
    require(values || error_out_of_memory(&err));
    /* About 0.01 in BF16, with changing signs and digits. */
    for (size_t i = 0; i < length; i++)
        values[i] = (uint16_t)(0x3C00 | (i * 2654435761U >> 16 & 0x807F));
    struct adapter_weights adapter = {
        values, values, {1, 1, 1}, {ADAPTER_RANK, ADAPTER_RANK, ADAPTER_RANK}};
    for (uint32_t i = 0; i < model->projection_count; i++) {
        struct adapter_store *store = model->projections[i]->adapters;
        for (uint32_t slot = 1; store && slot <= ADAPTER_COUNT; slot++)
            require(backend->calls->write_adapter(backend, store, slot, &adapter, &err));
    }
}

static void randomize_pages(struct cuda_backend *cuda)
{
    enum {
        ROW_BYTES = 1 << 16
    };
    uint32_t rows = (uint32_t)(cuda->memory.pool.size / ROW_BYTES);
    struct fill_launch fill = {
        .matrix = {.values = {cuda->memory.pool.bytes, rows}, .columns = ROW_BYTES / VALUE_BYTES},
        .row_count = rows,
        .random = {.deviation = 1},
    };
    launch_fill(&cuda->queue, &fill);
    require(queue_finish(&cuda->queue, &err));
}

static void load(struct model *model, struct weight_format format)
{
    struct backend *backend = model->backend;
    const struct backend_calls *calls = backend->calls;
    const struct shape *shape = model->shape;
    uint32_t hidden = shape->hidden;
    uint32_t inner = shape->inner;
    uint32_t keys = 8 * shape->head_size;
    for (uint32_t i = 0; i < shape->layer_count; i++) {
        struct layer *layer = &model->layers[i];
        declare_in_layer(
            model, &layer->qkv, format,
            (struct adapter_store_spec){hidden, ADAPTER_RANK, 3, {hidden, keys, keys}});
        declare_in_layer(model, &layer->output, format,
                         (struct adapter_store_spec){hidden, ADAPTER_RANK, 1, {hidden}});
        declare_in_layer(model, &layer->inner, format,
                         (struct adapter_store_spec){hidden, ADAPTER_RANK, 2, {inner, inner}});
        declare_in_layer(model, &layer->down, format,
                         (struct adapter_store_spec){inner, ADAPTER_RANK, 1, {hidden}});
    }
    declare(model, &model->table,
            (struct matrix_spec){VOCABULARY, hidden, .format = unscaled_format(ELEMENT_BFLOAT16)});
    size_t length = (size_t)MOST_CONTEXT * shape->head_size;
    model->gain = calls->declare_vector(backend, shape->hidden, &err);
    model->rotation = calls->declare_vector(backend, length, &err);
    SCOPED_MEMORY float *values = malloc(length * sizeof *values);
    require(model->gain && model->rotation && (values || error_out_of_memory(&err)));
    declare_activations(model);
    require(calls->allocate(backend, (struct pool_size){PAGE_COUNT, 0}, NULL, &err));

    for (size_t i = 0; i < length; i++)
        values[i] = 0.7F;
    require(calls->write_vector(backend, model->gain, values, &err));
    require(calls->write_vector(backend, model->rotation, values, &err));
    for (uint32_t i = 0; i < model->projection_count; i++) {
        const struct projection *projection = model->projections[i];
        struct random_rows rows = {.count = projection->rows, .seed = i, .deviation = 0.02F};
        require(calls->randomize_rows(backend, projection->weights, &rows, &err));
    }
    write_adapters(model);
    randomize_pages(cuda_of(backend));
}

struct step {
    struct batch batch;
    struct sampling sampling;
    struct batch_sequence sequences[MOST_SEQUENCES];
    struct output_request requests[MOST_SEQUENCES];
    struct output_result results[MOST_SEQUENCES];
    uint32_t output_rows[MOST_SEQUENCES];
    int32_t tokens[MOST_ROWS];
    int32_t pages[PAGE_COUNT];
};

static void describe_step(struct step *step, const char *text, bool draws, bool adapts)
{
    char *end = NULL;
    uint32_t count = (uint32_t)strtoul(text, &end, 10);
    uint32_t rows = *end ? (uint32_t)strtoul(end + 1, &end, 10) : 0;
    uint32_t context = *end ? (uint32_t)strtoul(end + 1, &end, 10) : 0;
    uint32_t pages = pages_for(context);
    bool fits = count && count <= MOST_SEQUENCES && rows && rows <= context &&
                context <= MOST_CONTEXT && count * rows <= MOST_ROWS && count * pages <= PAGE_COUNT;
    require(fits || error_set(&err, ERROR_INVALID, "cannot run the case %s", text));
    for (uint32_t i = 0; i < count; i++) {
        step->sequences[i] =
            (struct batch_sequence){i, i * rows, rows, context - rows, .first_page = i * pages};
        step->sequences[i].adapter = adapts ? 1 + i % ADAPTER_COUNT : NO_ADAPTER;
        step->output_rows[i] = (i + 1) * rows - 1;
        step->requests[i] = (struct output_request){
            .params = {.seed = i,
                       .temperature = draws ? 0.8F : 0,
                       .top_p = draws ? 0.9F : 1,
                       .repetition_penalty = 1,
                       .top_logprobs = NO_LOGPROBS},
            .slot = i,
            .mask = NO_MASK,
        };
    }
    for (int32_t i = 0; i < MOST_ROWS; i++)
        step->tokens[i] = i * 13;
    for (int32_t i = 0; i < PAGE_COUNT; i++)
        step->pages[i] = i;
    step->sampling = (struct sampling){.output_count = count, .outputs = step->requests};
    step->batch = (struct batch){
        .sequence_count = count,
        .row_count = count * rows,
        .page_count = count * pages,
        .output_count = count,
        .sequences = step->sequences,
        .tokens = step->tokens,
        .pages = step->pages,
        .output_rows = step->output_rows,
    };
}

static void submit(struct backend *backend, const struct forward_pass *pass, struct step *step)
{
    require(backend->calls->forward(backend, &step->batch, pass, &err) &&
            backend->calls->sample(backend, &step->sampling, &err));
}

/* Returns the mean time of a step. One must be in flight, so that there are two, as in the engine.
 */
static double run_for(double seconds, struct backend *backend, const struct forward_pass *pass,
                      struct step *step)
{
    double start = clock_now();
    uint32_t count = 0;
    for (; clock_now() - start < seconds; count++) {
        submit(backend, pass, step);
        require(backend->calls->wait(backend, step->results, &err));
    }
    return (clock_now() - start) / count;
}

static double time_step(struct backend *backend, const struct forward_pass *pass, struct step *step)
{
    submit(backend, pass, step);
    run_for(SETTLING_SECONDS, backend, pass, step);
    double seconds = run_for(TIMED_SECONDS, backend, pass, step);
    require(backend->calls->wait(backend, step->results, &err));
    return seconds;
}

static void time_cases(const struct backend_config *config, const struct shape *shape,
                       struct weight_format format, const char *parts, char **cases)
{
    static struct step step;
    struct model model = {
        .backend = bulkhead_cuda_module.open(config, &err), .shape = shape, .parts = parts};
    require(model.backend);
    load(&model, format);
    struct forward_pass pass = {.run = run_pass, .model = &model};
    require(model.backend->calls->warm_up(model.backend, &pass, &err));
    printf("%-9s", parts);
    for (; *cases; cases++) {
        describe_step(&step, *cases, strchr(parts, 't'), config->limits.adapter_slots > 0);
        printf(" %s %.3f", *cases, time_step(model.backend, &pass, &step) * 1e3);
        (void)fflush(stdout);
    }
    puts(" ms");
    model.backend->calls->free(model.backend);
}

static struct weight_format format_named(const char *options)
{
    if (strstr(options, "int4"))
        return int4_format(DTYPE_BFLOAT16, 128, false);
    if (strstr(options, "mxfp4"))
        return mxfp4_format();
    return strstr(options, "fp8") ? row_scaled_fp8() : unscaled_format(ELEMENT_BFLOAT16);
}

int main(int argc, char **argv)
{
    if (argc < 5) {
        (void)fprintf(stderr, "usage: %s 8b|1b OPTIONS PARTS CASE...\n", argv[0]);
        return EXIT_FAILURE;
    }
    const struct shape *shape = strcmp(argv[1], "8b") == 0 ? &shape_8b : &shape_1b;
    struct backend_config config = {
        .cache.group_count = 1,
        .cache.groups = {{.element = strstr(argv[2], "pages8") ? ELEMENT_E4M3 : ELEMENT_BFLOAT16,
                          .heads = {32, 8, shape->head_size, 4, 0},
                          .layer_count = shape->layer_count}},
        .vocabulary_starts = {0, VOCABULARY},
        .arithmetic = {.dtype = DTYPE_BFLOAT16, .rank_count = 1},
        .limits = {.vocabulary = VOCABULARY,
                   .max_rows = MOST_ROWS,
                   .max_sequences = MOST_SEQUENCES,
                   .max_outputs = MOST_SEQUENCES,
                   .max_context = MOST_CONTEXT,
                   .max_history = MOST_CONTEXT,
                   .adapter_slots = strstr(argv[2], "adapters") ? ADAPTER_COUNT : 0,
                   .adapter_rank = ADAPTER_RANK,
                   .groups.count = 1},
        .portable = strstr(argv[2], "portable"),
    };
    char *rest = argv[3];
    while (rest)
        time_cases(&config, shape, format_named(argv[2]), strsep(&rest, ","), argv + 4);
    return EXIT_SUCCESS;
}

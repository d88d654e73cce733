/* project_qkv, project_inner, project_term and project_logits, with their optional stages. */
#include <math.h>
#include <stdio.h>

#include "base/arithmetic.h"
#include "tests/kernels/adapters.h"
#include "tests/kernels/checks.h"
#include "tests/kernels/row_check.h"

struct product_case {
    struct rig_shape shape;
    bool bias;
    bool gated;
    enum nonlinearity nonlinearity;
    enum norm_kind head_norm;
    uint32_t rotary_size;
    bool large;
    bool adapted; /* Every row has the layer's adapter. */
};

#define SHAPE(hidden_, inner_, head_size_, kv_heads_, heads_per_kv_, vocabulary)                   \
    {                                                                                              \
        .hidden = (hidden_), .inner = (inner_),                                                    \
        .heads = {.size = (head_size_), .kv_count = (kv_heads_), .per_kv = (heads_per_kv_)},       \
        .vocabulary_starts = {0, (vocabulary)},                                                    \
    }

static const struct product_case cases[] = {
    {SHAPE(8, 24, 64, 1, 1, 3), .bias = true, .nonlinearity = NONLINEARITY_GELU_TANH},
    {SHAPE(72, 200, 96, 1, 2, 131), .bias = true, .gated = true, .rotary_size = 48},
    {SHAPE(40, 136, 256, 1, 1, 33), .gated = true, .nonlinearity = NONLINEARITY_GELU_TANH,
     .head_norm = RMS_NORM, .rotary_size = 256},
    {SHAPE(48, 8, 128, 1, 1, 257), .bias = true, .head_norm = RMS_NORM, .rotary_size = 96},
    {SHAPE(128, 128, 64, 2, 1, 64), .gated = true, .rotary_size = 64},
    {SHAPE(40, 16, 24, 1, 2, 33), .head_norm = RMS_NORM, .rotary_size = 20},
};

/* Sizes that take a GPU's kernels through several stages and blocks. */
static const struct product_case cuda_cases[] = {
    {SHAPE(576, 1536, 64, 3, 3, 1001), .gated = true, .rotary_size = 64},
    {SHAPE(1096, 520, 128, 2, 2, 515), .bias = true, .gated = true, .rotary_size = 128},
};

static const struct product_case large_case = {SHAPE(4096, 14336, 128, 8, 4, 2051), .gated = true,
                                               .rotary_size = 128, .large = true};

struct layer {
    const struct rig *rig;
    const struct product_case *settings;
    uint32_t row_count;
    struct table normed;
    const struct weights *qkv;
    const struct weights *out;
    const struct weights *up;
    const struct weights *down;
    const struct weights *head;
    const struct factors *qkv_bias;
    const struct factors *up_bias;
    const struct factors *rotation;
    struct test_norm query_norm;
    struct test_norm key_norm;
    /* All NULL unless it is adapted. */
    const struct test_store *qkv_store;
    const struct test_store *out_store;
    const struct test_store *up_store;
    const struct test_store *down_store;
};

static const struct test_adapter adapter = {.seed = 7, .ranks = {16, 8, 3}};

/* Keys and values show only through attention. A short window and sparse queries show them well. */
#define PROBE_SCALE 0.5F
#define PROBE_WINDOW 2

static void run_qkv(struct backend *backend, const void *model)
{
    const struct layer *layer = model;
    struct qkv_args args = rig_qkv_args(layer->rig, layer->qkv->matrix);
    args.bias = vector_of(layer->qkv_bias);
    args.addend = store_project(backend, layer->qkv_store, args.input);
    args.query_norm = norm_of(layer->query_norm);
    args.key_norm = norm_of(layer->key_norm);
    args.rotation = vector_of(layer->rotation);
    args.rotary_size = layer->settings->rotary_size;
    backend->operations->project_qkv(backend, &args);
}

static void run_probe(struct backend *backend, const void *model)
{
    const struct layer *layer = model;
    struct attend_args probe = rig_attend_args(layer->rig, PROBE_SCALE);
    backend->operations->attend(backend, &probe);
}

static void run_inner(struct backend *backend, const void *model)
{
    const struct layer *layer = model;
    struct inner_args args = {layer->rig->activations[NORMED], layer->rig->activations[INNER],
                              layer->up->matrix, vector_of(layer->up_bias),
                              .nonlinearity = layer->settings->nonlinearity};
    args.addend = store_project(backend, layer->up_store, args.input);
    backend->operations->project_inner(backend, &args);
}

static void run_term(struct backend *backend, const void *model)
{
    backend->operations->project_term(backend, model);
}

struct adapted_term {
    struct term_args args;
    const struct test_store *store;
};

static void run_adapted_term(struct backend *backend, const void *model)
{
    const struct adapted_term *term = model;
    struct term_args args = term->args;
    args.addend = store_project(backend, term->store, args.input);
    backend->operations->project_term(backend, &args);
}

static void run_logits(struct backend *backend, const void *model)
{
    backend->operations->keep_outputs(backend, &(struct keep_args){0});
    backend->operations->project_logits(backend, model);
}

static struct layer declare_layer(struct rig *rig, const struct product_case *settings)
{
    const struct rig_shape *shape = &rig->shape;
    uint32_t qkv_rows = rig_width(rig, PROJECTED);
    uint32_t up_rows = settings->gated ? 2 * shape->inner : shape->inner;
    struct layer layer = {
        .rig = rig, .settings = settings, .row_count = rig->backend->config.limits.max_rows};
    layer.qkv = rig_weights(rig, qkv_rows, shape->hidden, OF_A_LAYER);
    layer.out = rig_weights(rig, shape->hidden, rig_width(rig, ATTENDED), OF_A_LAYER);
    layer.up = rig_weights(rig, up_rows, shape->hidden, OF_A_LAYER | (settings->gated ? GATED : 0));
    layer.down = rig_weights(rig, shape->hidden, shape->inner, OF_A_LAYER);
    layer.head = rig_weights(rig, rig->vocabulary, shape->hidden, settings->gated ? QUANTIZED : 0);
    if (settings->bias) {
        layer.qkv_bias = rig_factors(rig, qkv_rows, 0, 0.5F);
        layer.up_bias = rig_factors(rig, up_rows, 0, 0.5F);
    }
    layer.query_norm = rig_norm(rig, settings->head_norm, shape->heads.size);
    layer.key_norm = rig_norm(rig, settings->head_norm, shape->heads.size);
    if (settings->rotary_size > 0)
        layer.rotation = rig_rotation(rig, settings->rotary_size);
    layer.normed = rig_random_rows(rig, NORMED, layer.row_count);
    return layer;
}

static void declare_stores(struct rig *rig, struct layer *layer)
{
    uint32_t hidden = rig->shape.hidden;
    uint32_t inner = rig->shape.inner;
    uint32_t queries = rig_width(rig, QUERY);
    uint32_t keys = (rig_width(rig, PROJECTED) - queries) / 2;
    uint32_t rank = ADAPTER_RANK_STEP;
    uint32_t up_parts = layer->settings->gated ? 2 : 1;
    layer->qkv_store =
        rig_store(rig, (struct adapter_store_spec){hidden, rank, 3, {queries, keys, keys}});
    layer->out_store = rig_store(rig, (struct adapter_store_spec){queries, rank, 1, {hidden}});
    layer->up_store =
        rig_store(rig, (struct adapter_store_spec){hidden, rank, up_parts, {inner, inner}});
    layer->down_store = rig_store(rig, (struct adapter_store_spec){inner, rank, 1, {hidden}});
}

static void write_stores(struct rig *rig, const struct layer *layer)
{
    const struct test_store *stores[] = {layer->qkv_store, layer->out_store, layer->up_store,
                                         layer->down_store};
    rig->lone_adapter = 1;
    for (size_t i = 0; i < COUNT_OF(stores); i++)
        store_write(rig, stores[i], rig->lone_adapter, &adapter);
}

/* `store` may be NULL. */
static struct expected expect_product(struct rig *rig, const struct layer *layer,
                                      struct table input, const struct weights *weights,
                                      const struct factors *bias, const struct test_store *store)
{
    bool large = layer->settings->large;
    uint32_t row_step = large ? 2000 : layer->row_count / 16;
    struct expected sums =
        expected_new(rig, layer->row_count, weights->spec.rows, large ? 3 : 14, row_step);
    reference_product(rig, input, weights, bias, &sums);
    if (store) {
        const struct test_adapter **each = RIG_ARRAY(rig, const struct test_adapter *, input.rows);
        for (uint32_t row = 0; row < input.rows; row++)
            each[row] = &adapter;
        reference_addends(rig, store, input, each, &sums);
    }
    return sums;
}

static void finish_heads(const struct rig *rig, const struct layer *layer, uint32_t position,
                         struct estimate *heads)
{
    const struct rig_shape *shape = &rig->shape;
    uint32_t rotary_size = layer->settings->rotary_size;
    for (uint32_t index = 0; index < shape->heads.query_count + shape->heads.kv_count; index++) {
        struct estimate *head = heads + (size_t)index * shape->heads.size;
        struct test_norm norm =
            index < shape->heads.query_count ? layer->query_norm : layer->key_norm;
        reference_norm(head, shape->heads.size, norm);
        if (layer->rotation)
            reference_rotate(head, layer->rotation->values + (size_t)position * rotary_size,
                             rotary_size, 0);
        for (uint32_t i = 0; i < shape->heads.size; i++)
            head[i] = estimate_rounded(head[i], rig->element);
    }
}

/* Wipes the pages, then writes the positions before the batch's and the batch's own. */
static void fill_pages(struct rig *rig, const void *model, uint32_t first, uint32_t count)
{
    const struct layer *layer = model;
    struct forward_pass pass = {.run = run_qkv, .model = layer};
    struct batch before = rig_lone_sequence(rig, 0, first, false);
    before.wipe_count = rig->page_count;
    before.wipes = (const uint32_t *)rig_shuffled(rig, rig->page_count);
    if (first > 0)
        rig_write(rig, NORMED, table_part(layer->normed, 0, first));
    rig_step(rig, &before, pass, NULL, NULL);

    struct batch batch = rig_lone_sequence(rig, first, count, false);
    rig_write(rig, NORMED, table_part(layer->normed, first, count));
    rig_step(rig, &batch, pass, NULL, NULL);
}

static void check_keys_and_values(struct rig *rig, const struct layer *layer,
                                  const struct expected *projected)
{
    uint32_t width = rig_width(rig, QUERY);
    struct attend_args probe = rig_attend_args(rig, PROBE_SCALE);
    struct table queries = rig_table(rig, layer->row_count, width);
    struct expected attended = expected_like(rig, projected, width);
    for (uint32_t row = 0; row < layer->row_count; row++) {
        for (uint32_t column = row % 13; column < width; column += 13)
            table_row(queries, row)[column] = 0.5F;
        if (row > 0 && !projected->rows[row - 1])
            attended.rows[row] = NULL;
        if (attended.rows[row])
            reference_attend(rig, table_row(queries, row), projected, row, 0, &probe,
                             attended.rows[row]);
    }
    struct row_check check = {
        .name = "project_qkv's keys and values, through attend with window 2",
        .pass = {.run = run_probe, .model = layer},
        .inputs = {{QUERY, queries}},
        .prepare = fill_pages,
        .output = ATTENDED,
        .expected = &attended,
        .few_batches = layer->settings->large,
    };
    run_row_check(rig, &check);
}

static void check_operation(struct rig *rig, const struct layer *layer, struct row_check check)
{
    check.few_batches = layer->settings->large;
    if (!check.inputs[0].rows.values)
        check.inputs[0] = (struct row_input){NORMED, layer->normed};
    run_row_check(rig, &check);
}

static void check_qkv(struct rig *rig, const struct layer *layer)
{
    const struct product_case *settings = layer->settings;
    struct expected projected =
        expect_product(rig, layer, layer->normed, layer->qkv, layer->qkv_bias, layer->qkv_store);
    reference_round(&projected, rig->element);
    for (uint32_t row = 0; row < layer->row_count; row++) {
        if (projected.rows[row])
            finish_heads(rig, layer, row, projected.rows[row]);
    }
    char name[96];
    (void)snprintf(name, sizeof name, "project_qkv's QUERY (bias %d, norm %d, rotary size %u)",
                   settings->bias, settings->head_norm != NO_NORM, settings->rotary_size);
    struct row_check check = {
        name, {.run = run_qkv, .model = layer}, .output = QUERY, .expected = &projected};
    check_operation(rig, layer, check);
    check_keys_and_values(rig, layer, &projected);
}

static void check_inner(struct rig *rig, const struct layer *layer)
{
    const struct product_case *settings = layer->settings;
    uint32_t inner = rig->shape.inner;
    struct expected sums =
        expect_product(rig, layer, layer->normed, layer->up, layer->up_bias, layer->up_store);
    for (uint32_t row = 0; row < layer->row_count; row++) {
        struct estimate *values = sums.rows[row];
        for (uint32_t i = 0; values && i < inner; i++) {
            values[i] = estimate_nonlinear(values[i], settings->nonlinearity);
            if (settings->gated)
                values[i] = estimate_product(values[i], values[inner + i]);
        }
    }
    reference_round(&sums, rig->element);
    char name[96];
    (void)snprintf(name, sizeof name, "project_inner (bias %d, gated %d, %s)", settings->bias,
                   settings->gated, settings->nonlinearity == NONLINEARITY_SILU ? "SiLU" : "GELU");
    struct row_check check = {
        name, {.run = run_inner, .model = layer}, .output = INNER, .expected = &sums};
    check_operation(rig, layer, check);
}

static void check_term(struct rig *rig, const struct layer *layer, enum role from)
{
    const struct weights *weights = from == INNER ? layer->down : layer->out;
    struct table input = rig_random_rows(rig, from, layer->row_count);
    const struct test_store *store = from == INNER ? layer->down_store : layer->out_store;
    struct expected sums = expect_product(rig, layer, input, weights, NULL, store);
    reference_round(&sums, rig->element);
    struct adapted_term term = {
        {rig->activations[from], rig->activations[TERM], .weights = weights->matrix}, store};
    struct row_check check = {
        .name = from == INNER ? "project_term of INNER" : "project_term of ATTENDED",
        .pass = {.run = run_adapted_term, .model = &term},
        .inputs = {{from, input}},
        .output = TERM,
        .expected = &sums,
    };
    check_operation(rig, layer, check);
}

static void check_logits(struct rig *rig, const struct layer *layer)
{
    struct expected sums = expect_product(rig, layer, layer->normed, layer->head, NULL, NULL);
    struct logits_args args = {rig->activations[NORMED], .weights = layer->head->matrix};
    struct row_check check = {
        "project_logits", {.run = run_logits, .model = &args}, .output = LOGITS, .expected = &sums};
    check_operation(rig, layer, check);

    args.cap = 1.5F;
    for (uint32_t row = 0; row < sums.row_count; row++) {
        for (uint32_t i = 0; sums.rows[row] && i < sums.columns; i++) {
            struct estimate *logit = &sums.rows[row][i];
            logit->value = args.cap * tanh(logit->value / args.cap);
            logit->error += 1e-6 * args.cap;
        }
    }
    check.name = "project_logits with a cap";
    check.few_batches = true;
    check_operation(rig, layer, check);
}

static void check_case(const struct variant *variant, const struct product_case *settings)
{
    uint32_t rows = most_rows(variant);
    struct rig_config config = {.shape = settings->shape,
                                .cache.groups[0].window = PROBE_WINDOW,
                                .limits.max_rows = rows,
                                .limits.max_outputs = rows,
                                .limits.adapter_slots = settings->adapted,
                                .limits.adapter_rank = settings->adapted ? ADAPTER_RANK_STEP : 0};
    SCOPED(rig) *rig = rig_open(variant, config);
    struct layer layer = declare_layer(rig, settings);
    if (settings->adapted)
        declare_stores(rig, &layer);
    rig_start(rig, pages_for(rows), NULL);
    if (settings->adapted)
        write_stores(rig, &layer);
    else
        check_logits(rig, &layer);
    check_qkv(rig, &layer);
    check_term(rig, &layer, ATTENDED);
    check_inner(rig, &layer);
    check_term(rig, &layer, INNER);
}

void check_products(const struct variant *variant)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_case(variant, &cases[i]);
    for (size_t i = 0; variant->cuda && i < COUNT_OF(cuda_cases); i++)
        check_case(variant, &cuda_cases[i]);
}

static void check_adapted_case(const struct variant *variant, struct product_case settings)
{
    settings.adapted = true;
    check_case(variant, &settings);
}

void check_adapted_products(const struct variant *variant)
{
    check_adapted_case(variant, cases[0]);
    check_adapted_case(variant, cases[1]);
    for (size_t i = 0; variant->cuda && i < COUNT_OF(cuda_cases); i++)
        check_adapted_case(variant, cuda_cases[i]);
    if (variant->cuda)
        check_adapted_case(variant, large_case);
}

/* Eight matrices in a row have each of INT4's formats. */
static void check_depth(const struct variant *variant, uint32_t outputs, uint32_t depth)
{
    const struct weights *matrices[8];
    size_t count = variant->nibbles == INT4_NIBBLES && variant->cuda ? COUNT_OF(matrices) : 3;
    uint32_t rows = variant->cuda ? 700 : 20;
    struct rig_config config = {.shape = {.hidden = outputs, .inner = depth},
                                .limits.max_rows = rows};
    SCOPED(rig) *rig = rig_open(variant, config);
    for (size_t i = 0; i < count; i++)
        matrices[i] = rig_weights(rig, outputs, depth, OF_A_LAYER);
    rig_start(rig, pages_for(rows), NULL);

    struct table input = rig_random_rows(rig, INNER, rows);
    for (size_t i = 0; i < count; i++) {
        struct expected sums = expected_new(rig, rows, outputs, 6, 100);
        reference_product(rig, input, matrices[i], NULL, &sums);
        reference_round(&sums, rig->element);
        struct weight_format format = matrices[i]->spec.format;
        char name[96];
        (void)snprintf(name, sizeof name, "project_term (groups of %u, zeros %d, randomized %d)",
                       format.group_columns, format.has_zeros, matrices[i]->on_device);
        struct term_args args = {rig->activations[INNER], rig->activations[TERM],
                                 .weights = matrices[i]->matrix};
        struct row_check check = {name,
                                  {.run = run_term, .model = &args},
                                  {{INNER, input}},
                                  .output = TERM,
                                  .expected = &sums};
        run_row_check(rig, &check);
    }
}

void check_deep_products(const struct variant *variant)
{
    check_depth(variant, 40, 1056);
    check_depth(variant, 64, 2880);
    check_depth(variant, 24, 9056);
    if (variant->cuda) {
        check_depth(variant, 328, 4096);
        check_depth(variant, 200, 9216);
    }
}

void check_large_products(const struct variant *variant)
{
    check_case(variant, &large_case);
}

/* A whole pass with sampling, over layers that differ in every size. Replies made one at a time,
 * with explicit tokens, must come again bit for bit from mixed batches: after warm_up, with two
 * steps in flight, and with NaN in all unused memory. */
#include <check.h>
#include <math.h>
#include <pthread.h>

#include "base/arithmetic.h"
#include "tests/kernels/checks.h"
#include "tests/kernels/compare.h"

enum {
    GROUPS = 2,
    WINDOW = 80,
    SEQUENCES = 70,
    MAX_REPLY = 8,
    MAX_CONTEXT = 540,
    TABLE_SIZE = DIVIDE_UP(MAX_CONTEXT, PAGE_TOKENS),
    PAGES = GROUPS * (SEQUENCES + 2 * TABLE_SIZE),
    BATCH_ROWS = 300,
    ALTERNATIVES = 2,
};

/* What is recorded of each token. */
enum field {
    FIELD_STATUS,
    FIELD_TOKEN,
    FIELD_LOGPROB,
    FIELD_ALTERNATIVES,
    FIELDS = FIELD_ALTERNATIVES + ALTERNATIVES,
};

static const struct cache_layout cache = {
    .group_count = GROUPS,
    .groups = {{WINDOW, .heads = {4, 2, 64, 2, 0}, .layer_count = 1},
               {.heads = {3, 1, 40, 3, 0}, .layer_count = 2}},
};

struct layer_shape {
    uint32_t group;
    uint32_t index;
    uint32_t inner;
    bool borrows_cache;
};

static const struct layer_shape layer_shapes[] = {
    {0, 0, .inner = 200},
    {1, 1, .inner = 72},
    {1, 0, .inner = 136},
    {1, 1, .inner = 8, .borrows_cache = true},
};

enum {
    LAYERS = COUNT_OF(layer_shapes)
};

struct layer {
    struct qkv_args qkv;
    struct attend_args attend;
    struct term_args out;
    struct residual_args after_attention;
    struct inner_args up;
    struct term_args down;
    struct residual_args after_mlp;
};

struct model {
    struct embed_args embed;
    struct residual_args start;
    struct layer layers[LAYERS];
    struct keep_args kept;
    struct logits_args logits;
};

struct sequence {
    uint32_t prompt_count;
    uint32_t reply_count;
    uint32_t position;
    int32_t tokens[MAX_CONTEXT];
    int32_t pages[GROUPS][TABLE_SIZE];
};

struct step {
    struct rig *rig;
    struct batch batch;
    struct sampling sampling;
    struct batch_sequence members[SEQUENCES];
    int32_t tokens[BATCH_ROWS];
    int32_t pages[SEQUENCES * GROUPS * TABLE_SIZE];
    uint32_t output_rows[SEQUENCES];
    struct output_request requests[SEQUENCES];
    struct slot_reset resets[SEQUENCES];
    int32_t history[2 * MAX_CONTEXT + BATCH_ROWS];
    struct output_result results[SEQUENCES];
    bool waited;
    struct error failure;
};

struct manner {
    const char *name;
    bool together;
    bool warm; /* Also keeps two steps in flight. */
    bool poison;
};

static void run_model(struct backend *backend, const void *argument)
{
    const struct model *model = argument;
    const struct operations *operations = backend->operations;
    operations->embed(backend, &model->embed);
    operations->update_residual(backend, &model->start);
    for (int i = 0; i < LAYERS; i++) {
        const struct layer *layer = &model->layers[i];
        operations->project_qkv(backend, &layer->qkv);
        operations->attend(backend, &layer->attend);
        if (i == LAYERS - 1)
            operations->keep_outputs(backend, &model->kept);
        operations->project_term(backend, &layer->out);
        operations->update_residual(backend, &layer->after_attention);
        operations->project_inner(backend, &layer->up);
        operations->project_term(backend, &layer->down);
        operations->update_residual(backend, &layer->after_mlp);
    }
    operations->project_logits(backend, &model->logits);
}

static struct residual_args declare_residual(struct rig *rig)
{
    struct residual_args args = rig_residual_args(rig);
    args.norm = norm_of(rig_norm(rig, RMS_NORM, rig->shape.hidden));
    return args;
}

static struct term_args declare_term(struct rig *rig, enum role input, uint32_t width)
{
    const struct weights *weights = rig_weights(rig, rig->shape.hidden, width, OF_A_LAYER);
    return (struct term_args){rig->activations[input], rig->activations[TERM],
                              .weights = weights->matrix};
}

static void declare_layer(struct rig *rig, const struct layer_shape *shape, struct layer *layer)
{
    uint32_t hidden = rig->shape.hidden;
    const struct heads *heads = &cache.groups[shape->group].heads;
    uint32_t attended = heads->query_count * heads->size;
    uint32_t projected = attended + (shape->borrows_cache ? 0 : 2 * heads->kv_count * heads->size);
    layer->qkv = rig_qkv_args(rig, rig_weights(rig, projected, hidden, OF_A_LAYER)->matrix);
    layer->qkv.rotation = rig_rotation(rig, heads->size)->vector;
    layer->qkv.rotary_size = heads->size;
    layer->qkv.cache = cache_place_of(&rig->backend->config.cache, shape->group, shape->index);
    layer->qkv.queries_only = shape->borrows_cache;
    layer->attend = rig_attend_args(rig, 0.125F);
    layer->attend.cache = layer->qkv.cache;
    layer->out = declare_term(rig, ATTENDED, attended);
    layer->after_attention = declare_residual(rig);
    layer->up = (struct inner_args){
        .input = rig->activations[NORMED],
        .output = rig->activations[INNER],
        .weights = rig_weights(rig, 2 * shape->inner, hidden, OF_A_LAYER | GATED)->matrix,
    };
    layer->down = declare_term(rig, INNER, shape->inner);
    layer->after_attention.sole_reader = layer->up.weights;
    layer->after_mlp = declare_residual(rig);
}

static const struct model *declare_model(struct rig *rig)
{
    struct model *model = RIG_ARRAY(rig, struct model, 1);
    model->embed =
        rig_embed_args(rig, rig_weights(rig, rig->vocabulary, rig->shape.hidden, 0)->matrix);
    model->start = declare_residual(rig);
    model->start.first = true;
    model->start.scale = 4;
    for (uint32_t i = 0; i < LAYERS; i++)
        declare_layer(rig, &layer_shapes[i], &model->layers[i]);
    model->layers[LAYERS - 1].attend.only_outputs = true;
    model->kept = (struct keep_args){2, {rig->activations[RESIDUAL], rig->activations[ATTENDED]}};
    model->logits = (struct logits_args){rig->activations[NORMED], .weights = model->embed.table};
    return model;
}

static struct sequence *make_sequences(struct rig *rig)
{
    static const uint32_t edge_prompts[] = {1, 63, 64, 65, 130, 510};
    struct sequence *sequences = RIG_ARRAY(rig, struct sequence, SEQUENCES);
    const int32_t *pages = rig_shuffled(rig, PAGES);
    for (uint32_t i = 0; i < SEQUENCES; i++) {
        struct sequence *sequence = &sequences[i];
        bool edge = i < COUNT_OF(edge_prompts);
        sequence->prompt_count = edge ? edge_prompts[i] : 1 + i % 5;
        sequence->reply_count = edge ? MAX_REPLY : 2 + i % (MAX_REPLY - 2);
        for (uint32_t j = 0; j < sequence->prompt_count; j++)
            sequence->tokens[j] = (int32_t)rng_below(&rig->rng, rig->vocabulary);
        uint32_t length = sequence->prompt_count + sequence->reply_count;
        for (uint32_t j = 0; j < GROUPS * pages_for(length); j++)
            sequence->pages[j % GROUPS][j / GROUPS] = *pages++;
    }
    return sequences;
}

static void add_output(struct step *step, const struct sequence *sequence, uint32_t slot)
{
    struct sampling *sampling = &step->sampling;
    bool penalized = slot % 3 == 0;
    step->output_rows[step->batch.output_count++] = step->batch.row_count - 1;
    step->requests[sampling->output_count++] = (struct output_request){
        .params = {.seed = slot,
                   .temperature = slot % 4 == 0 ? 0 : 3,
                   .top_p = slot % 2 ? 0.9F : 1,
                   .frequency_penalty = penalized ? 1.5F : 0,
                   .repetition_penalty = penalized ? 2 : 1,
                   .top_logprobs = ALTERNATIVES},
        .slot = slot,
        .position = sequence->position,
        .mask = NO_MASK,
    };
    if (penalized && sequence->position == sequence->prompt_count) {
        step->resets[sampling->reset_count++] =
            (struct slot_reset){slot, sampling->history_count, sequence->prompt_count, 0};
        for (uint32_t i = 0; i < sequence->prompt_count; i++)
            step->history[sampling->history_count++] = sequence->tokens[i];
    }
}

static void add_member(struct step *step, struct sequence *sequence, uint32_t slot, bool from_slot)
{
    struct batch *batch = &step->batch;
    bool decoding = sequence->position >= sequence->prompt_count;
    uint32_t room = BATCH_ROWS - batch->row_count;
    uint32_t count = decoding ? 1 : MIN(sequence->prompt_count - sequence->position, room);
    step->members[batch->sequence_count++] = (struct batch_sequence){
        slot, batch->row_count, count, sequence->position, .first_page = batch->page_count};
    for (uint32_t i = 0; i < count; i++, sequence->position++)
        step->tokens[batch->row_count++] =
            decoding && from_slot ? TOKEN_FROM_SLOT : sequence->tokens[sequence->position];
    for (uint32_t group = 0; group < GROUPS; group++) {
        for (uint32_t page = 0; page < pages_for(sequence->position); page++)
            step->pages[batch->page_count++] = sequence->pages[group][page];
    }
    if (sequence->position >= sequence->prompt_count)
        add_output(step, sequence, slot);
}

/* Returns false when every sequence has finished. */
static bool plan_step(struct step *step, struct sequence *sequences, const struct manner *manner)
{
    step->batch = (struct batch){.sequences = step->members,
                                 .tokens = step->tokens,
                                 .pages = step->pages,
                                 .output_rows = step->output_rows};
    step->sampling = (struct sampling){
        .resets = step->resets, .history = step->history, .outputs = step->requests};
    uint32_t most = manner->together ? SEQUENCES : 1;
    for (uint32_t slot = 0; slot < SEQUENCES; slot++) {
        struct sequence *sequence = &sequences[slot];
        bool has_room = step->batch.sequence_count < most && step->batch.row_count < BATCH_ROWS;
        if (has_room && sequence->position + 1 < sequence->prompt_count + sequence->reply_count)
            add_member(step, sequence, slot, manner->warm);
    }
    return step->batch.row_count > 0;
}

static void *wait_for_step(void *argument)
{
    struct step *step = argument;
    struct backend *backend = step->rig->backend;
    step->waited = backend->calls->wait(backend, step->results, &step->failure);
    return NULL;
}

static void record(const struct step *step, struct sequence *sequences, struct table replies)
{
    rig_require(step->rig, step->waited, "wait", &step->failure);
    for (uint32_t i = 0; i < step->sampling.output_count; i++) {
        const struct output_request *request = &step->requests[i];
        const struct output_result *result = &step->results[i];
        struct sequence *sequence = &sequences[request->slot];
        sequence->tokens[request->position] = result->token;
        size_t index = request->position - sequence->prompt_count;
        float *fields = table_row(replies, request->slot) + index * FIELDS;
        fields[FIELD_STATUS] = (float)result->status;
        fields[FIELD_TOKEN] = (float)result->token;
        fields[FIELD_LOGPROB] = result->logprob;
        for (int j = 0; j < ALTERNATIVES; j++)
            fields[FIELD_ALTERNATIVES + j] = result->top[j].logprob;
        if (result->status != OUTPUT_OK || !(result->logprob < 0))
            report_failure(step->rig, "a step of %u rows, position %u: status %u, logprob %g",
                           step->batch.row_count, request->position, result->status,
                           result->logprob);
    }
}

static void submit(struct step *step, const struct forward_pass *pass)
{
    RIG_CALL(step->rig, forward, &step->batch, pass);
    RIG_CALL(step->rig, sample, &step->sampling);
}

/* Waits for one step on another thread while it submits the next. */
static void wait_while_submitting(struct step *step, struct step *next,
                                  const struct forward_pass *pass)
{
    pthread_t waiter;
    ck_assert_int_eq(pthread_create(&waiter, NULL, wait_for_step, step), 0);
    submit(next, pass);
    pthread_join(waiter, NULL);
}

/* Row s holds the FIELDS of each of sequence s's tokens. */
static struct table generate(struct rig *rig, const struct manner *manner)
{
    struct forward_pass pass = {.run = run_model, .model = declare_model(rig)};
    rig_start(rig, PAGES, NULL);
    if (manner->warm)
        RIG_CALL(rig, warm_up, &pass);
    struct sequence *sequences = make_sequences(rig);
    struct table replies = rig_table(rig, SEQUENCES, MAX_REPLY * FIELDS);
    struct step *step = RIG_ARRAY(rig, struct step, 1);
    struct step *next = RIG_ARRAY(rig, struct step, 1);
    step->rig = next->rig = rig;

    while (plan_step(step, sequences, manner)) {
        submit(step, &pass);
        while (manner->warm && plan_step(next, sequences, manner)) {
            wait_while_submitting(step, next, &pass);
            record(step, sequences, replies);
            struct step *finished = step;
            step = next;
            next = finished;
        }
        wait_for_step(step);
        record(step, sequences, replies);
    }
    return replies;
}

static struct rig *open_model(const struct variant *variant, const struct manner *manner)
{
    struct rig_config config = {
        .shape = {136, 200, cache.groups[0].heads, .vocabulary_starts = {0, 1003}},
        .cache = cache,
        .limits.max_rows = BATCH_ROWS,
        .limits.max_sequences = SEQUENCES,
        .limits.max_context = MAX_CONTEXT,
        .limits.max_history = 2 * MAX_CONTEXT,
        .poison = manner->poison,
    };
    return rig_open(variant, config);
}

void check_model(const struct variant *variant)
{
    static const struct manner alone = {.name = "alone"};
    static const struct manner others[] = {
        {"in mixed batches", .together = true},
        {"in mixed batches, with poison", .together = true, .poison = true},
        {"in mixed batches, warmed up, two in flight", .together = true, .warm = true},
        {"alone, warmed up, two in flight, with poison", .warm = true, .poison = true},
    };
    SCOPED(rig) *first = open_model(variant, &alone);
    struct table want = generate(first, &alone);
    expect_same_as_twin(first, want, "a whole model's replies");
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        SCOPED(rig) *rig = open_model(variant, &others[i]);
        expect_same_bits(rig, generate(rig, &others[i]), want,
                         "a whole model %s (rows are sequences; each token has the columns status, "
                         "id and three logprobs)",
                         others[i].name);
    }
}

/* Attention. Ranks divide the heads. */
#include "runtime/model/blocks/block.h"

enum module_role {
    NORM,
    QKV,
    QUERY_NORM,
    KEY_NORM,
    SINKS,
    OUTPUT,
    POST_NORM,
    MODULE_COUNT,
};

enum activation_role {
    PROJECTED,
    QUERY,
    ATTENDED,
    ACTIVATION_COUNT,
};

static bool owns_cache(const struct block *block, const struct architecture *model)
{
    return model->layers[block->layer].cache_owner == block->layer;
}

static void plan(struct block *block, const struct planner *planner)
{
    const struct architecture *model = planner->architecture;
    const struct module_names *names = model->family->modules;
    const struct layer_spec *layer = &model->layers[block->layer];
    const struct heads *heads = &layer->heads;
    struct extent hidden = all_of(model->hidden);
    struct extent queries = query_heads_of(planner, heads->size);
    struct extent keys = kv_heads_of(planner, heads->size);
    uint32_t query_size = model->family->gated_attention ? 2 * heads->size : heads->size;
    struct extent qkv[] = {query_heads_of(planner, query_size), keys, keys};
    const char *qkv_names[] = {names->qkv[0], names->qkv[1],
                               names->qkv[layer->values_from_keys ? 1 : 2]};
    bool has_keys = owns_cache(block, model);

    struct module *modules = block->modules;
    modules[NORM] = plan_norm(planner, names->attention_norm, model->hidden);
    modules[QKV] = plan_product(planner, qkv_names, qkv, has_keys ? 3 : 1, hidden, model->qkv_bias);
    if (model->family->qk_norm) {
        modules[QUERY_NORM] = plan_norm(planner, names->query_norm, heads->size);
        modules[KEY_NORM] = plan_norm(planner, has_keys ? names->key_norm : NULL, heads->size);
    }
    if (names->sinks) {
        struct extent sinks = query_heads_of(planner, 1);
        modules[SINKS] = plan_vector(planner, names->sinks, &sinks, 1, 1);
    }
    ending_plan(&block->ending, planner, mixed_share_of);
    modules[OUTPUT] = ending_plan_matrix(&block->ending, planner, names->attention_out,
                                         model->attention_out_bias);
    modules[POST_NORM] = plan_norm(planner, names->attention_post_norm, model->hidden);
    block->norm = &modules[NORM];
    block->sole_reader = &modules[QKV];
    block->output = &modules[OUTPUT];
    block->post_norm = &modules[POST_NORM];

    block->needs[PROJECTED] =
        (struct activation_spec){ACTIVATION_PLAIN, .width = modules[QKV].spec.rows};
    block->needs[QUERY] = (struct activation_spec){ACTIVATION_PLAIN, .width = queries.held.count};
    block->needs[ATTENDED] = block->ending.input_spec;
    block->needs[ATTENDED].kept = true;
}

static struct qkv_args projection_of(const struct block *block,
                                     const struct residual_stream *stream,
                                     const struct backend *backend)
{
    const struct architecture *model = stream->architecture;
    const struct layer_spec *layer = &model->layers[block->layer];
    const struct module *modules = block->modules;
    struct page_seat seat = model->pages.seats[block->layer];
    return (struct qkv_args){
        .input = stream->normed,
        .projected = block->activations[PROJECTED],
        .query = block->activations[QUERY],
        .weights = modules[QKV].matrix,
        .bias = modules[QKV].bias,
        .query_norm = norm_of(model, &modules[QUERY_NORM]),
        .key_norm = norm_of(model, &modules[KEY_NORM]),
        .rotation = stream->rotations[layer->rotation],
        .rotary_size = model->rotations[layer->rotation].size,
        .rotary_gap = model->rotations[layer->rotation].gap,
        .cache = cache_place_of(&backend->config.cache, seat.group, seat.index),
        .norms_values = model->family->value_norm,
        .has_gates = model->family->gated_attention,
        .queries_only = !owns_cache(block, model),
    };
}

void attention_write_cache(const struct block *block, const struct residual_stream *stream,
                           struct backend *backend)
{
    struct qkv_args qkv = projection_of(block, stream, backend);
    qkv.addend = adapt(&block->modules[QKV], stream, qkv.input, backend);
    backend->operations->project_qkv(backend, &qkv);
}

static void run(const struct block *block, const struct residual_stream *stream,
                struct backend *backend)
{
    struct qkv_args qkv = projection_of(block, stream, backend);
    struct attend_args attention = {
        .query = qkv.query,
        .output = block->activations[ATTENDED],
        .cache = qkv.cache,
        .scale = stream->architecture->layers[block->layer].score_scale,
        .gates = qkv.has_gates ? qkv.projected : NULL,
        .sinks = block->modules[SINKS].gain,
        .only_outputs = block->is_last_mixer,
    };
    qkv.addend = adapt(&block->modules[QKV], stream, qkv.input, backend);
    backend->operations->project_qkv(backend, &qkv);
    backend->operations->attend(backend, &attention);
    finish_block(block, stream, attention.output, backend);
}

const struct block_kind attention_block = {MODULE_COUNT, ACTIVATION_COUNT, plan, run};

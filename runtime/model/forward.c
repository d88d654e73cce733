/* The forward pass. A module that a family lacks has NULL weights, which turns its stage off.
 * Each block leaves its result in DELTA; the update that adds it to the residual also sums the
 * ranks' parts and norms the input of the next block. */
#include "runtime/model/forward.h"

#include "runtime/model/weights/weights.h"

static struct norm norm_of(const struct weights *weights, const struct module *module)
{
    return (struct norm){
        .gain = module->gain,
        .bias = module->bias,
        .epsilon = weights->architecture->norm_epsilon,
        .centered = weights->architecture->family->layer_norm,
    };
}

static void embed(struct backend *backend, const struct weights *weights)
{
    struct embed_args tokens = {.table = weights->embedding->matrix};
    struct residual_args residual = {
        .first = true,
        .scale = weights->architecture->embedding_scale,
        .positions = weights->positions->matrix,
        .norm = norm_of(weights, &weights->layers[0].modules[ROLE_ATTENTION_NORM]),
    };
    backend->operations->embed(backend, &tokens);
    backend->operations->update_residual(backend, &residual);
}

static void attend(struct backend *backend, const struct weights *weights,
                   const struct layer *layer)
{
    const struct architecture *model = weights->architecture;
    struct qkv_args qkv = {
        .weights = layer->modules[ROLE_QKV].matrix,
        .bias = layer->modules[ROLE_QKV].bias,
        .query_norm = norm_of(weights, &layer->modules[ROLE_QUERY_NORM]),
        .key_norm = norm_of(weights, &layer->modules[ROLE_KEY_NORM]),
        .rotation = weights->rotations[layer->kind],
        .rotary_size = model->rotations[layer->kind].size,
        .cache = layer->cache,
    };
    struct attend_args attention = {
        .cache = layer->cache,
        .scale = model->attention_scale,
        .window = model->windows[layer->kind],
    };
    backend->operations->project_qkv(backend, &qkv);
    backend->operations->attend(backend, &attention);
}

static void expand(struct backend *backend, const struct weights *weights,
                   const struct module *projection)
{
    struct inner_args inner = {
        .weights = projection->matrix,
        .bias = projection->bias,
        .nonlinearity = weights->architecture->nonlinearity,
    };
    backend->operations->project_inner(backend, &inner);
}

static void add_to_residual(struct backend *backend, const struct weights *weights,
                            enum activation input, const struct module *projection,
                            const struct module *post_norm, const struct module *next_norm)
{
    struct delta_args delta = {.input = input, .weights = projection->matrix};
    struct residual_args residual = {
        .scale = 1,
        .bias = projection->bias,
        .post_norm = norm_of(weights, post_norm),
        .norm = norm_of(weights, next_norm),
    };
    backend->operations->project_delta(backend, &delta);
    backend->operations->update_residual(backend, &residual);
}

void forward_run(struct backend *backend, const void *model)
{
    const struct weights *weights = model;
    uint32_t layer_count = weights->architecture->layer_count;

    embed(backend, weights);
    for (uint32_t i = 0; i < layer_count; i++) {
        const struct module *modules = weights->layers[i].modules;
        bool is_last = i + 1 == layer_count;
        const struct module *next_norm =
            is_last ? weights->final_norm : &weights->layers[i + 1].modules[ROLE_ATTENTION_NORM];

        attend(backend, weights, &weights->layers[i]);
        if (is_last) /* Every row's K and V are written now. The rest serves only the logits. */
            backend->operations->keep_outputs(backend);
        add_to_residual(backend, weights, ACTIVATION_ATTENDED, &modules[ROLE_ATTENTION_OUT],
                        &modules[ROLE_ATTENTION_POST_NORM], &modules[ROLE_MLP_NORM]);
        expand(backend, weights, &modules[ROLE_MLP_IN]);
        add_to_residual(backend, weights, ACTIVATION_INNER, &modules[ROLE_MLP_OUT],
                        &modules[ROLE_MLP_POST_NORM], next_norm);
    }
    struct logits_args logits = {.weights = weights->output->matrix};
    backend->operations->project_logits(backend, &logits);
}

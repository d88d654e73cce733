/* A dense MLP, with or without a gate. Ranks divide its width. */
#include "runtime/model/blocks/block.h"

enum module_role {
    NORM,
    INPUT,
    OUTPUT,
    BRANCH_NORM,
    POST_NORM,
    LAYER_SCALE,
    MODULE_COUNT,
};

enum activation_role {
    INNER,
    ACTIVATION_COUNT,
};

static struct extent inner_of(const struct planner *planner)
{
    return inner_share_of(planner, planner->architecture->layers[planner->layer].inner);
}

static void plan(struct block *block, const struct planner *planner)
{
    const struct architecture *model = planner->architecture;
    const struct module_names *names = model->family->modules;
    struct extent hidden = all_of(model->hidden);
    struct extent gate_and_up[] = {inner_of(planner), inner_of(planner)};
    bool gated = !model->family->plain_mlp;

    struct module *modules = block->modules;
    modules[NORM] = plan_norm(planner, names->mlp_norm, model->hidden);
    modules[INPUT] =
        plan_product(planner, names->mlp_in, gate_and_up, gated ? 2 : 1, hidden, model->mlp_bias);
    modules[INPUT].spec.gated = gated;
    ending_plan(&block->ending, planner, inner_of);
    modules[OUTPUT] = ending_plan_matrix(&block->ending, planner, names->mlp_out, model->mlp_bias);
    if (block->beside)
        modules[BRANCH_NORM] = plan_norm(planner, names->mlp_branch_norm, model->hidden);
    modules[POST_NORM] = plan_norm(planner, names->mlp_post_norm, model->hidden);
    modules[LAYER_SCALE] = plan_factors(planner, names->layer_scale, 1);
    block->norm = &modules[NORM];
    block->sole_reader = &modules[INPUT];
    block->output = &modules[OUTPUT];
    block->branch_norm = &modules[BRANCH_NORM];
    block->post_norm = &modules[POST_NORM];
    block->layer_scale = &modules[LAYER_SCALE];

    block->needs[INNER] = block->ending.input_spec;
}

static void run(const struct block *block, const struct residual_stream *stream,
                struct backend *backend)
{
    struct inner_args inner = {
        .input = stream->normed,
        .output = block->activations[INNER],
        .weights = block->modules[INPUT].matrix,
        .bias = block->modules[INPUT].bias,
        .nonlinearity = stream->architecture->nonlinearity,
    };
    inner.addend = adapt(&block->modules[INPUT], stream, inner.input, backend);
    backend->operations->project_inner(backend, &inner);
    finish_block(block, stream, inner.output, backend);
}

const struct block_kind mlp_block = {MODULE_COUNT, ACTIVATION_COUNT, plan, run};

/* A layer is a mixer's block and then, usually, an MLP's or its experts'. A block reads the normed
 * residual and leaves the residual's next term. Each kind has one file, which plans its weights and
 * activations and calls its operations. Where a layer has both, the experts' block follows the
 * MLP's but runs beside it: the two start from the same residual, and one update adds their terms.
 */
#pragma once

#include "kernels/backend.h"
#include "runtime/model/blocks/ending.h"

enum {
    MAX_BLOCK_ACTIVATIONS = 4
};

/* What all blocks share. */
struct residual_stream {
    const struct architecture *architecture;
    struct activation *residual;
    struct activation *normed;
    struct activation *term;
    struct vector *rotations[ROTATION_KINDS];
    bool borrows_rotations;         /* From another stream, which fills them. */
    struct activation *second_term; /* Only if a block has one. */
    /* Only if experts run beside an MLP. */
    struct activation *experts_normed;
    struct activation *router_normed;
    /* Only with adapters. A gating matrix has an addend of its own, since it runs beside another.
     */
    struct activation *low;
    struct activation *addend;
    struct activation *gate_addend;
};

struct block {
    const struct block_kind *kind;
    uint32_t layer;
    bool is_last_mixer;   /* Once it has mixed, only the output rows matter. */
    bool has_second_term; /* From the experts beside it, or from a shared expert on its own. */
    uint32_t first_cell;  /* Of a recurrent mixer, in a sequence's state. */
    struct module *modules;
    const struct block *beside; /* Of an MLP: the experts that run beside it, or NULL. */
    struct ending ending;

    /* The residual's updates before and after the block apply these, which are among its modules.
     * All but the first may be NULL. */
    const struct module *norm;
    const struct module *router_norm;
    const struct module *sole_reader; /* Of the norm's result, if no other matrix reads it. */
    const struct module *output;      /* Its bias is added once, after the sum over ranks. */
    const struct module *branch_norm;
    const struct module *post_norm;
    const struct module *layer_scale;

    /* All blocks of a kind share their activations, each as wide as the widest needs it. */
    struct activation_spec needs[MAX_BLOCK_ACTIVATIONS];
    struct activation *activations[MAX_BLOCK_ACTIVATIONS];
};

struct block_kind {
    uint32_t module_count;
    uint32_t activation_count;
    /* Fills in the modules, in their order of use, those that the residual applies, the ending
     * and the needs. */
    void (*plan)(struct block *, const struct planner *);
    void (*run)(const struct block *, const struct residual_stream *, struct backend *);
};

extern const struct block_kind attention_block;
extern const struct block_kind delta_net_block;
extern const struct block_kind mlp_block;
extern const struct block_kind experts_block;

/* The first part of an attention block: the rows' keys and values go to their pages. */
void attention_write_cache(const struct block *block, const struct residual_stream *stream,
                           struct backend *backend);

/* Factors that load as a norm's gains do, and so are 1 with dummy weights. The name is whole, or
 * NULL for an absent module. */
static inline struct module plan_factors(const struct planner *planner, const char *name,
                                         uint32_t count)
{
    struct module module = plan_norm(planner, name, count);
    module.pieces[0].suffix = "";
    return module;
}

/* A module that is NULL or absent has no gain, which turns the stage off. */
static inline struct norm norm_of(const struct architecture *model, const struct module *module)
{
    if (!module)
        return (struct norm){0};
    return (struct norm){
        .gain = module->gain,
        .bias = module->bias,
        .epsilon = model->norm_epsilon,
        .centered = model->family->layer_norm,
    };
}

/* What a mixer makes: the output of its heads. */
static inline struct extent mixed_share_of(const struct planner *planner)
{
    return query_heads_of(planner, planner->architecture->layers[planner->layer].heads.size);
}

/* Computes what each row's adapter adds to the module's product with `input`. Returns that addend,
 * or NULL if the module can have no adapters. */
static inline const struct activation *adapt(const struct module *module,
                                             const struct residual_stream *stream,
                                             struct activation *input, struct backend *backend)
{
    if (!module->adapters)
        return NULL;
    struct activation *addend = module->is_gating ? stream->gate_addend : stream->addend;
    backend->operations->project_adapters(
        backend, &(struct adapters_args){input, stream->low, addend, module->adapters});
    return addend;
}

/* Projects what a block has made to the residual's next term. */
static inline void finish_block(const struct block *block, const struct residual_stream *stream,
                                struct activation *made, struct backend *backend)
{
    if (block->is_last_mixer)
        backend->operations->keep_outputs(backend,
                                          &(struct keep_args){2, {stream->residual, made}});
    struct term_args term = {made, stream->term, .weights = block->output->matrix};
    ending_gather_input(&block->ending, made, backend);
    term.addend = adapt(block->output, stream, made, backend);
    backend->operations->project_term(backend, &term);
    ending_gather_term(&block->ending, stream->term, backend);
}

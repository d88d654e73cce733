/* A layer is a mixer's block and then, usually, an MLP's or its experts'. A block reads the normed
 * residual and leaves the residual's next term. Each kind has one file, which plans its weights and
 * activations and calls its operations. */
#pragma once

#include "kernels/backend.h"
#include "runtime/model/weights/planner.h"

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
};

struct block {
    const struct block_kind *kind;
    uint32_t layer;
    bool is_last_mixer;  /* Once it has mixed, only the output rows matter. */
    uint32_t first_cell; /* Of a recurrent mixer, in a sequence's state. */
    struct module *modules;

    /* The residual's updates before and after the block apply these, which are among its modules.
     */
    const struct module *norm;
    const struct module *output; /* Its bias is added once, after the sum over ranks. */
    const struct module *post_norm;

    /* All blocks of a kind share their activations, each as wide as the widest needs it. */
    struct activation_spec needs[MAX_BLOCK_ACTIVATIONS];
    struct activation *activations[MAX_BLOCK_ACTIVATIONS];
};

struct block_kind {
    uint32_t module_count;
    uint32_t activation_count;
    /* Fills in the modules, in their order of use, the three that the residual applies, and the
     * needs. */
    void (*plan)(struct block *, const struct planner *);
    void (*run)(const struct block *, const struct residual_stream *, struct backend *);
};

extern const struct block_kind attention_block;
extern const struct block_kind delta_net_block;
extern const struct block_kind mlp_block;
extern const struct block_kind experts_block;

/* An absent module has no gain, which turns the stage off. */
static inline struct norm norm_of(const struct architecture *model, const struct module *module)
{
    return (struct norm){
        .gain = module->gain,
        .bias = module->bias,
        .epsilon = model->norm_epsilon,
        .centered = model->family->layer_norm,
    };
}

/* Projects what a mixer has made to the residual's next term. */
static inline void finish_mixer(const struct block *block, const struct residual_stream *stream,
                                struct activation *mixed, struct backend *backend)
{
    if (block->is_last_mixer)
        backend->operations->keep_outputs(backend,
                                          &(struct keep_args){2, {stream->residual, mixed}});
    backend->operations->project_term(
        backend, &(struct term_args){mixed, stream->term, block->output->matrix});
}

/* One rank's weights: which modules a model has, and which slices of which stored tensors make
 * each. The check of a checkpoint, the memory estimate, the loader and the forward pass all read
 * this. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "kernels/backend.h"
#include "parallel/shard.h"
#include "runtime/model/checkpoint/checkpoint.h"
#include "runtime/model/describe/architecture.h"
#include "runtime/model/model.h"

enum {
    MAX_PIECES = 3
};

/* A rectangle of a stored module, seen as [outputs, inputs]. A norm has one column. */
struct piece {
    char name[96]; /* Without ".weight". */
    uint32_t stored_rows;
    uint32_t stored_columns;
    struct range rows;
    struct range columns;
    /* All NULL with dummy weights. */
    const struct tensor *weight;
    const struct tensor *bias;
    const struct tensor *scale; /* With FP8 weights: one value, or one for each stored row. */
};

enum module_kind {
    MODULE_ABSENT,
    MODULE_NORM,
    MODULE_TABLE,   /* An embedding or the output matrix: never FP8, never offloaded. */
    MODULE_PRODUCT, /* A layer's matrix. */
};

/* A norm's gain or a matrix, with its bias: the pieces' rows, one after another. */
struct module {
    enum module_kind kind;
    bool has_bias;
    bool transposed; /* Stored as [inputs, outputs]. */
    struct matrix_spec spec;
    uint32_t piece_count;
    struct piece pieces[MAX_PIECES];
    /* The back end's, once declared. NULL for what the module lacks. */
    struct matrix *matrix;
    struct vector *gain;
    struct vector *bias;
};

enum layer_role {
    ROLE_ATTENTION_NORM,
    ROLE_QKV,
    ROLE_QUERY_NORM,
    ROLE_KEY_NORM,
    ROLE_ATTENTION_OUT,
    ROLE_ATTENTION_POST_NORM,
    ROLE_MLP_NORM,
    ROLE_MLP_IN,
    ROLE_MLP_OUT,
    ROLE_MLP_POST_NORM,
    LAYER_ROLES,
};

struct layer {
    struct module *modules; /* By role. */
    enum layer_kind kind;
    struct cache_place cache;
};

struct weights {
    const struct architecture *architecture;
    struct module *embedding;
    struct module *positions;
    struct layer layers[MAX_LAYERS];
    struct module *final_norm;
    struct module *output; /* The embedding, if they are tied. */
    struct vector *rotations[LAYER_KINDS];

    uint32_t module_count;
    struct module modules[]; /* All of the above, in their order of use. */
};

/* Fails if the description's checkpoint lacks a tensor, or has one of another shape or type.
 * The caller frees the result, which the description must outlive. */
struct weights *weights_plan(const struct model_description *description, const struct share *share,
                             struct error *err);

uint64_t module_matrix_bytes(const struct module *module); /* 0 if it has no matrix. */
uint64_t module_vector_bytes(const struct module *module);
uint64_t weights_matrix_bytes(const struct weights *weights); /* Of all modules. */

/* A model's mathematics, as its config.json and its family's traits decide them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"
#include "kernels/backend.h"
#include "parallel/shard.h"
#include "runtime/model/describe/family.h"
#include "runtime/model/describe/page_groups.h"
#include "runtime/model/describe/rotation.h"

enum {
    MAX_LAYERS = 512
};

enum layer_kind {
    LAYER_FULL,
    LAYER_SLIDING,
    LAYER_KINDS,
};

struct architecture {
    const struct family *family;
    struct shard_sizes sizes;
    uint32_t hidden;
    uint32_t head_size;
    uint32_t layer_count;
    uint32_t max_context;
    enum layer_kind layer_kinds[MAX_LAYERS];
    uint32_t windows[LAYER_KINDS];          /* 0 sees all. */
    struct rotation rotations[LAYER_KINDS]; /* Of size 0 where no layer uses it. */
    enum nonlinearity nonlinearity;
    float norm_epsilon;
    float attention_scale;
    float embedding_scale;
    bool qkv_bias;
    bool attention_out_bias;
    bool mlp_bias;
    bool tied;

    bool fp8_checkpoint;
    enum dtype stated_dtype; /* Of the weights that are not FP8. */
    float dummy_deviation;
};

/* Refuses, by name, any setting that changes the mathematics and that we do not implement. */
bool architecture_read(const json_t *config, struct architecture *architecture, struct error *err);
struct page_groups architecture_page_groups(const struct architecture *model,
                                            uint32_t *page_layers);

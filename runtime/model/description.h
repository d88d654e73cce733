/* What a model folder says of itself, without its weights being loaded. The front and each worker
 * open one. It does not change once open, so any thread may read it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/digest.h"
#include "base/error.h"
#include "base/json.h"
#include "base/scoped.h"
#include "config/overrides.h"
#include "kernels/element.h"
#include "parallel/shard.h"
#include "runtime/model/describe/generation.h"
#include "runtime/model/describe/layer_spec.h"
#include "runtime/model/describe/page_groups.h"

struct architecture;
struct checkpoint;
struct drafter_description;
struct pooling;
struct score_head;

/* With EXPORT_EXPERTS, a row of the export area has each layer's chosen experts in turn. */
struct expert_layout {
    uint32_t layer_count;
    uint32_t expert_count; /* The most of any layer, like the next. */
    uint32_t most_chosen;
    uint8_t chosen_counts[MAX_LAYERS];
};

struct model_description {
    char *folder;
    char *weights_folder; /* Usually the same. NULL with dummy weights. */
    struct context_overrides overrides;
    const char *family;   /* For people: "Llama". */
    uint32_t vocabulary;  /* The tokenizer may know fewer tokens. */
    uint32_t most_ranks;  /* That its heads can be divided among. */
    uint32_t max_context; /* The longest that the model is made for. */
    uint64_t parameter_count;
    bool stored_in_fp8; /* Some of its products are FP8 whatever the settings. */
    bool stored_in_4_bits;
    bool has_experts;
    struct expert_layout experts;
    enum export_kind export_kind;
    uint32_t export_width;
    struct pooling *pooling; /* Only in the front, and only for embeddings or reranking. */
    struct page_groups page_groups;
    struct generation_defaults generation;
    /* Of the settings' bytes and each weights file's inode, size and time of change. A restarted
     * worker whose stamp is not the front's would serve other weights. */
    struct digest stamp;
    /* Of the settings' bytes and each tensor's name, type and shape. A copy of the folder has the
     * same. It joins the fingerprint, beside the workers' hashes of the weights that they load. */
    struct digest outline;

    /* For runtime/model alone. */
    json_t *config;
    struct architecture *architecture;
    struct checkpoint *checkpoint;       /* NULL with dummy weights. */
    struct drafter_description *drafter; /* NULL unless a model drafts. */
    struct digest settings_digest;       /* Of the JSON files. */
    enum element stored_element;         /* Of the embedding. */
};

/* Reads the settings files and the weights files' headers, and checks every tensor by
 * name and shape. With `dummy_weights` it needs config.json alone. */
struct model_description *model_description_open(const char *folder, bool dummy_weights,
                                                 struct error *err);
/* The same, for the task that the model's files and the server's settings choose. */
struct model_description *
model_description_open_to_serve(const char *folder, const struct config *config, struct error *err);
/* The same, with the weights from a folder of their own, or dummy ones if that is NULL. */
struct model_description *model_description_open_apart(const char *folder,
                                                       const char *weights_folder,
                                                       const struct context_overrides *overrides,
                                                       enum export_kind exports, struct error *err);
/* The same model with other weights, which can take the place of its present ones. */
struct model_description *model_description_with_weights(const struct model_description *present,
                                                         const char *weights_folder,
                                                         struct error *err);
void model_description_free(struct model_description *description); /* Accepts NULL. */
DEFINE_SCOPED(model_description)

/* As score_head_read. */
struct score_head *model_description_read_head(const struct model_description *description,
                                               const int32_t *tokens, size_t token_count,
                                               struct error *err);
/* Of the export area: those that the layers which this process holds write. */
struct range model_description_export_columns(const struct model_description *description);

/* Judges a config.json alone. A family or a format that we lack is ERROR_UNSUPPORTED. */
bool model_description_judge(const json_t *config, struct error *err);

struct dtype_choice {
    enum dtype dtype;
    const char *reason; /* Static. Reads on from "bfloat16, ". */
};

/* What `--dtype auto` means for this model. */
struct dtype_choice model_description_choose_dtype(const struct model_description *description,
                                                   bool on_gpu);

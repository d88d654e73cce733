#include "runtime/model/description.h"

#include <string.h>

#include "base/json.h"
#include "runtime/model/checkpoint/checkpoint.h"
#include "runtime/model/decoder.h"
#include "runtime/model/describe/architecture.h"
#include "runtime/model/describe/context_overrides.h"
#include "runtime/model/describe/exports.h"
#include "runtime/model/describe/settings_files.h"
#include "runtime/model/drafter.h"
#include "runtime/model/pooling/pooling.h"
#include "runtime/model/pooling/score_head.h"
#include "runtime/model/weights/naming.h"

static bool read_settings(struct model_description *description, struct error *err)
{
    const char *folder = description->folder;
    SCOPED_BUFFER message = {0};
    SCOPED_JSON *generation = NULL;
    description->config = settings_read_config(folder, &message, err);
    json_t *config = description->config;
    if (!config ||
        !settings_read_file(folder, "generation_config.json", &generation, &message, err))
        return false;

    size_t files_length = message.length;
    if (!context_overrides_apply(&description->overrides, config, &message, err))
        return error_prefix(err, "--hf-overrides");
    if (!architecture_read(config, description->architecture, err))
        return error_prefix(err, "%s/config.json%s", folder,
                            message.length > files_length ? " with --hf-overrides" : "");
    if (!generation_defaults_read(config, generation, description->architecture->vocabulary,
                                  &description->generation, err))
        return error_prefix(err, "%s", folder);
    return digest_of_buffer(&message, &description->settings_digest, err);
}

static struct expert_layout lay_out_experts(const struct architecture *model)
{
    struct expert_layout layout = {.layer_count = model->layer_count};
    for (uint32_t i = 0; i < model->layer_count; i++) {
        struct routing routing = model->layers[i].experts.routing;
        layout.expert_count = MAX(layout.expert_count, routing.expert_count);
        layout.most_chosen = MAX(layout.most_chosen, routing.chosen_count);
        layout.chosen_counts[i] = (uint8_t)routing.chosen_count;
    }
    return layout;
}

static void summarize_architecture(struct model_description *description)
{
    const struct architecture *model = description->architecture;
    description->family = model->family->name;
    description->vocabulary = model->vocabulary;
    description->most_ranks = architecture_fewest_heads(model);
    description->max_context = model->max_context;
    description->page_groups = model->pages.groups;
    description->experts = lay_out_experts(model);
    description->has_experts = description->experts.expert_count > 0;
    description->export_width = model_description_export_columns(description).count;
}

/* Where values come from the keys' matrix, that is loaded twice. */
static uint64_t repeated_parameters(const struct architecture *model)
{
    uint64_t rows = 0;
    for (uint32_t i = 0; i < model->layer_count; i++) {
        const struct layer_spec *layer = &model->layers[i];
        if (layer->values_from_keys)
            rows += (uint64_t)layer->heads.kv_count * layer->heads.size;
    }
    return rows * (model->hidden + model->qkv_bias);
}

/* Planning the whole model finds every tensor that any rank will need. */
static bool summarize_weights(struct model_description *description, struct error *err)
{
    const struct share whole = {.arithmetic = {.dtype = DTYPE_FLOAT32, .rank_count = 1}};
    SCOPED(decoder) *decoder =
        decoder_plan(description->architecture, description->checkpoint, &whole, err);
    if (!decoder)
        return error_prefix(err, "%s",
                            description->weights_folder ? description->weights_folder
                                                        : description->folder);

    const struct weights *weights = &decoder->weights;
    const struct tensor *embedding = decoder->embedding->pieces[0].weight;
    description->stored_element =
        embedding ? embedding->element : element_of(description->architecture->stated_dtype);
    for (uint32_t i = 0; i < weights->module_count; i++) {
        const struct module *module = &weights->modules[i];
        uint64_t row_values = module->spec.columns + module->has_bias;
        description->parameter_count +=
            row_values * module->spec.rows * matrix_copies(&module->spec);
        description->stored_in_fp8 |= matrix_is_fp8(&module->spec);
        description->stored_in_4_bits |= matrix_has_nibbles(&module->spec);
    }
    description->parameter_count -= repeated_parameters(description->architecture);
    return true;
}

static bool take_digests(struct model_description *description, struct error *err)
{
    SCOPED_BUFFER stamp = {0};
    SCOPED_BUFFER outline = {0};
    buffer_append(&stamp, &description->settings_digest, sizeof description->settings_digest);
    buffer_append(&outline, &description->settings_digest, sizeof description->settings_digest);
    if (description->checkpoint) {
        checkpoint_append_stamp(description->checkpoint, &stamp);
        checkpoint_append_outline(description->checkpoint, &outline);
    }
    return digest_of_buffer(&stamp, &description->stamp, err) &&
           digest_of_buffer(&outline, &description->outline, err);
}

static bool describe(struct model_description *description, const char *folder,
                     const char *weights_folder, struct error *err)
{
    description->folder = strdup(folder);
    description->weights_folder = weights_folder ? strdup(weights_folder) : NULL;
    description->architecture = malloc(sizeof *description->architecture);
    if (!description->folder || !description->architecture ||
        (weights_folder && !description->weights_folder))
        return error_out_of_memory(err);
    if (!read_settings(description, err))
        return false;
    description->architecture->exports = description->export_kind;
    summarize_architecture(description);

    if (weights_folder) {
        description->checkpoint = checkpoint_open(weights_folder, err);
        if (!description->checkpoint ||
            !naming_settle_tie(description->architecture, description->checkpoint, err))
            return false;
    }
    return summarize_weights(description, err) && take_digests(description, err);
}

struct model_description *model_description_open_apart(const char *folder,
                                                       const char *weights_folder,
                                                       const struct context_overrides *overrides,
                                                       enum export_kind exports, struct error *err)
{
    SCOPED(model_description) *description = calloc(1, sizeof *description);
    if (!description) {
        error_out_of_memory(err);
        return NULL;
    }
    description->overrides = *overrides;
    description->export_kind = exports;
    return describe(description, folder, weights_folder, err) ? MOVE(description) : NULL;
}

struct model_description *model_description_open(const char *folder, bool dummy_weights,
                                                 struct error *err)
{
    static const struct context_overrides none;
    return model_description_open_apart(folder, dummy_weights ? NULL : folder, &none,
                                        EXPORT_NOTHING, err);
}

static enum export_kind choose_exports(const struct pooling *pooling, const struct config *config)
{
    if (pooling)
        return pooling->mode == POOL_MEAN ? EXPORT_ALL_STATES : EXPORT_OUTPUT_STATES;
    return config->enable_return_routed_experts ? EXPORT_EXPERTS : EXPORT_NOTHING;
}

struct model_description *
model_description_open_to_serve(const char *folder, const struct config *config, struct error *err)
{
    SCOPED(pooling) *pooling = NULL;
    struct context_overrides overrides;
    if (!pooling_read(folder, config, &pooling, err) ||
        !overrides_read_context(config, &overrides, err))
        return NULL;
    const char *weights_folder = config->load_format == CONFIG_LOAD_DUMMY ? NULL : folder;
    SCOPED(model_description) *description = model_description_open_apart(
        folder, weights_folder, &overrides, choose_exports(pooling, config), err);
    if (!description || !generation_defaults_override(&description->generation, config, err))
        return NULL;
    if (config->enable_return_routed_experts && (pooling || !description->has_experts)) {
        error_write(err, ERROR_INVALID, "--enable-return-routed-experts is set, but this model %s",
                    pooling ? "generates no text" : "has no experts");
        return NULL;
    }
    description->pooling = MOVE(pooling);
    return MOVE(description);
}

static bool check_can_replace(const struct model_description *present,
                              const struct model_description *next, struct error *err)
{
    if (!digest_equal(&present->settings_digest, &next->settings_digest))
        return error_set(err, ERROR_INVALID,
                         "config.json or generation_config.json in %s has changed since the "
                         "server started, and only weights can be replaced",
                         present->folder);
    if (present->stored_in_fp8 != next->stored_in_fp8)
        return error_set(err, ERROR_INVALID, "the weights in %s are %sin FP8, unlike those served",
                         next->weights_folder, next->stored_in_fp8 ? "" : "not ");
    if (present->stored_in_4_bits != next->stored_in_4_bits)
        return error_set(err, ERROR_INVALID,
                         "the weights in %s are %sin 4 bits, unlike those served",
                         next->weights_folder, next->stored_in_4_bits ? "" : "not ");
    return true;
}

struct model_description *model_description_with_weights(const struct model_description *present,
                                                         const char *weights_folder,
                                                         struct error *err)
{
    if (present->pooling && present->pooling->head != HEAD_NONE) {
        error_write(err, ERROR_UNSUPPORTED,
                    "a reranker's weights cannot be replaced while it runs");
        return NULL;
    }
    if (!settings_check_folder(weights_folder, err))
        return NULL;
    SCOPED(model_description) *next = model_description_open_apart(
        present->folder, weights_folder, &present->overrides, present->export_kind, err);
    return next && check_can_replace(present, next, err) ? MOVE(next) : NULL;
}

struct score_head *model_description_read_head(const struct model_description *description,
                                               const int32_t *tokens, size_t token_count,
                                               struct error *err)
{
    const struct checkpoint *checkpoint = description->checkpoint;
    SCOPED(score_head) *head =
        score_head_read(description->architecture, checkpoint, tokens, token_count, err);
    return head && (!checkpoint || checkpoint_check_unchanged(checkpoint, err)) ? MOVE(head) : NULL;
}

struct range model_description_export_columns(const struct model_description *description)
{
    const struct architecture *model = description->architecture;
    uint32_t held = model->layer_count - model->earlier_layers - model->later_layers;
    return export_columns(model, (struct range){model->earlier_layers, held});
}

bool model_description_judge(const json_t *config, struct error *err)
{
    SCOPED_MEMORY struct architecture *architecture = malloc(sizeof *architecture);
    return architecture ? architecture_read(config, architecture, err) : error_out_of_memory(err);
}

void model_description_free(struct model_description *description)
{
    if (!description)
        return;
    drafter_description_free(description->drafter);
    pooling_free(description->pooling);
    checkpoint_free(description->checkpoint);
    free(description->architecture);
    json_decref(description->config);
    free(description->folder);
    free(description->weights_folder);
    free(description);
}

struct dtype_choice model_description_choose_dtype(const struct model_description *description,
                                                   bool on_gpu)
{
    enum dtype stored = DTYPE_FLOAT32;
    if (description->stored_element == ELEMENT_BFLOAT16)
        stored = DTYPE_BFLOAT16;
    if (description->stored_element == ELEMENT_FLOAT16)
        stored = DTYPE_FLOAT16;
    if (stored == DTYPE_FLOAT32 && on_gpu)
        return (struct dtype_choice){DTYPE_BFLOAT16, "which has the range of the stored float32"};
    if (stored == DTYPE_FLOAT16 && description->architecture->family->overflows_float16)
        return (struct dtype_choice){DTYPE_BFLOAT16, "since this family overflows in float16"};
    return (struct dtype_choice){stored, "as the weights are stored"};
}

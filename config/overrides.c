#include "config/overrides.h"

#include "config/object_keys.h"

#define IN_CONFIG_JSON "set it in the model's config.json"

// clang-format off
#define CONTEXT_KEYS \
    {"max_position_embeddings", JSON_INTEGER}, \
    {"rope_parameters", JSON_OBJECT}, \
    {"rope_scaling", JSON_OBJECT}
// clang-format on

static const struct object_key context_keys[] = {CONTEXT_KEYS, {0}};

static const struct object_key model_keys[] = {
    CONTEXT_KEYS,
    {"text_config", JSON_OBJECT},
    {"architectures", JSON_ARRAY},
    {"classifier_from_token", JSON_ARRAY},
    {"is_original_qwen3_reranker", JSON_TRUE},
    {"method", JSON_STRING},
    {"problem_type", JSON_STRING},
    {"use_sep_token", JSON_TRUE},
    {"is_matryoshka", JSON_TRUE},
    {"matryoshka_dimensions", JSON_ARRAY},
    {0},
};

static const struct object_key sampling_keys[] = {
    {"temperature", JSON_REAL},        {"top_p", JSON_REAL},
    {"top_k", JSON_INTEGER},           {"min_p", JSON_REAL},
    {"repetition_penalty", JSON_REAL}, {0},
};

static json_t *read_model_overrides(const struct config *config, struct error *err)
{
    static const struct object_form form = {model_keys, IN_CONFIG_JSON};
    return object_read("--hf-overrides", config->hf_overrides, &form, err);
}

static bool take_positions(const json_t *value, struct context_overrides *context,
                           struct error *err)
{
    if (!value)
        return true;
    if (context->max_positions)
        return error_set(err, ERROR_INVALID, "max_position_embeddings is given twice");
    json_int_t positions = json_integer_value(value);
    if (positions < 1 || positions > INT32_MAX)
        return error_set(err, ERROR_INVALID, "max_position_embeddings must be from 1 to %d",
                         INT32_MAX);
    context->max_positions = (uint32_t)positions;
    return true;
}

/* Its keys are sorted, so that their order leaves the fingerprint alone. */
static bool take_rotation(const json_t *rotation, struct context_overrides *context,
                          struct error *err)
{
    if (!rotation)
        return true;
    if (context->rotation[0])
        return error_set(err, ERROR_INVALID, "give rope_parameters or rope_scaling only once");
    if (!json_member(rotation, "rope_type") && !json_member(rotation, "type"))
        return error_set(err, ERROR_INVALID, "the rotation needs a rope_type, such as \"yarn\"");
    size_t room = sizeof context->rotation - 1;
    size_t length = json_dumpb(rotation, context->rotation, room, JSON_COMPACT | JSON_SORT_KEYS);
    if (length == 0)
        return error_out_of_memory(err);
    return length <= room ||
           error_set(err, ERROR_INVALID, "the rotation has more than %zu bytes, so %s", room,
                     IN_CONFIG_JSON);
}

static bool take_context(const json_t *object, struct context_overrides *context, struct error *err)
{
    return take_positions(json_member(object, "max_position_embeddings"), context, err) &&
           take_rotation(json_member(object, "rope_parameters"), context, err) &&
           take_rotation(json_member(object, "rope_scaling"), context, err);
}

bool overrides_read_context(const struct config *config, struct context_overrides *context,
                            struct error *err)
{
    static const struct object_form nested_form = {context_keys, IN_CONFIG_JSON};
    *context = (struct context_overrides){0};
    SCOPED_JSON *overrides = read_model_overrides(config, err);
    if (!overrides)
        return false;
    json_t *nested = json_member(overrides, "text_config");
    if (nested && !object_check(nested, &nested_form, err))
        return error_prefix(err, "--hf-overrides: text_config");
    return (take_context(overrides, context, err) && take_context(nested, context, err)) ||
           error_prefix(err, "--hf-overrides");
}

json_t *overrides_read_task(const struct config *config, struct error *err)
{
    json_t *overrides = read_model_overrides(config, err);
    if (!overrides)
        return NULL;
    for (const struct object_key *key = context_keys; key->name; key++)
        (void)json_object_del(overrides, key->name);
    (void)json_object_del(overrides, "text_config");
    return overrides;
}

json_t *overrides_read_sampling(const struct config *config, struct error *err)
{
    static const struct object_form form = {sampling_keys, "let each request set it"};
    return object_read("--override-generation-config", config->override_generation_config, &form,
                       err);
}

void overrides_validate(const struct config *config, struct problems *problems)
{
    struct error err;
    struct context_overrides context;
    if (!overrides_read_context(config, &context, &err))
        problems_add(problems, &err);
    SCOPED_JSON *sampling = overrides_read_sampling(config, &err);
    if (!sampling)
        problems_add(problems, &err);
}

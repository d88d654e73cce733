/* The flags outrank sentence-transformers' files, and those outrank config.json. */
#include "runtime/model/pooling/pooling.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/arithmetic.h"
#include "config/overrides.h"
#include "config/pooling.h"
#include "runtime/model/checkpoint/setting_reader.h"
#include "runtime/model/describe/architecture.h"
#include "runtime/model/describe/settings_files.h"
#include "runtime/model/pooling/saved_modules.h"

struct sources {
    const char *folder;
    const struct config *flags;
    json_t *settings; /* config.json, with the overrides. */
    json_t *pooler;
    json_t *modules;       /* NULL without a modules.json. */
    struct buffer message; /* For the digest. */
};

static void release_sources(struct sources *sources)
{
    json_decref(sources->settings);
    json_decref(sources->pooler);
    json_decref(sources->modules);
    buffer_release(&sources->message);
}

static bool override_settings(struct sources *sources, json_t *overrides, struct error *err)
{
    const struct family *own = family_find(sources->settings, err);
    if (!own)
        return error_prefix(err, "%s/config.json", sources->folder);
    if (json_object_update(sources->settings, overrides) != 0)
        return error_out_of_memory(err);
    json_write_value(&sources->message, overrides);
    const struct family *named = family_find(sources->settings, err);
    if (!named)
        return error_prefix(err, "--hf-overrides");
    return named == own || error_set(err, ERROR_UNSUPPORTED,
                                     "--hf-overrides names the %s family, but this model's is %s",
                                     named->name, own->name);
}

static bool read_sources(struct sources *sources, struct error *err)
{
    sources->settings = settings_read_config(sources->folder, &sources->message, err);
    if (!sources->settings)
        return false;
    SCOPED_JSON *overrides = overrides_read_task(sources->flags, err);
    if (!overrides || !override_settings(sources, overrides, err))
        return false;
    sources->pooler = pooling_config_read_pooler(sources->flags, err);
    if (!sources->pooler)
        return false;
    json_write_value(&sources->message, sources->pooler);
    return sources->flags->runner == CONFIG_RUNNER_GENERATE ||
           saved_modules_list(sources->folder, &sources->modules, err);
}

static enum family_form form_of(const struct sources *sources)
{
    return family_form_of(sources->settings);
}

/* As in vLLM, a reranker that has its whole output matrix generates text unless told otherwise. */
static bool is_pooling(const struct sources *sources)
{
    const struct config *flags = sources->flags;
    if (flags->runner != CONFIG_RUNNER_AUTO)
        return flags->runner == CONFIG_RUNNER_POOLING;
    return flags->convert != CONFIG_CONVERT_AUTO || form_of(sources) != FORM_GENERATOR ||
           saved_modules_have_pooling(sources->modules);
}

static bool read_width(const struct sources *sources, struct pooling *pooling, struct error *err)
{
    SCOPED_MEMORY struct architecture *model = malloc(sizeof *model);
    if (!model)
        return error_out_of_memory(err);
    if (!architecture_read(sources->settings, model, err))
        return false;
    pooling->width = model->hidden;
    pooling->dimensions = model->hidden;
    return true;
}

static bool read_config(const struct sources *sources, struct pooling *pooling, struct error *err)
{
    const json_t *settings = sources->settings;
    if (!read_width(sources, pooling, err))
        return false;
    if (json_member(json_member(settings, "auto_map"), "AutoModel"))
        log_warning("the model names code of its own, which is never run: attention is causal");
    pooling->allowed_dimensions = json_incref(json_member(settings, "matryoshka_dimensions"));
    pooling->activates = true;
    if (form_of(sources) != FORM_CLASSIFIER)
        return true;
    pooling->head = HEAD_SCORE;
    pooling->activates = !json_string_is(json_member(settings, "problem_type"), "regression");
    const json_t *function =
        json_member(json_member(settings, "sentence_transformers"), "activation_fn");
    if (!function)
        function = json_member(settings, "sbert_ce_default_activation_function");
    return saved_modules_take_activation(function, pooling, err);
}

static bool read_head_tokens(const struct sources *sources, struct pooling *pooling,
                             struct error *err)
{
    struct setting_reader reader = {.object = sources->settings, .err = err};
    json_t *tokens = json_member(sources->settings, "classifier_from_token");
    pooling->joins_pairs = !setting_flag(&reader, "use_sep_token", !tokens);
    if (!tokens)
        return !reader.failed;
    size_t count = json_array_size(tokens);
    const char *method = count == 1 ? "no_post_processing" : "from_2_way_softmax";
    if (count < 1 || count > 2 || strcmp(setting_text(&reader, "method", method), method) != 0)
        setting_refuse(&reader, ERROR_UNSUPPORTED,
                       "classifier_from_token must give one score: two tokens with the method "
                       "from_2_way_softmax, or one with no_post_processing");
    json_decref(pooling->head_tokens);
    pooling->head_tokens = json_incref(tokens);
    pooling->head = HEAD_LOGITS;
    pooling->activates = true;
    return !reader.failed;
}

static bool convert(const struct config *flags, struct pooling *pooling, struct error *err)
{
    if (flags->convert == CONFIG_CONVERT_CLASSIFY && pooling->head == HEAD_NONE)
        return error_set(err, ERROR_INVALID,
                         "--convert classify needs a model with a score head, or its tokens, as in "
                         "--hf-overrides '{\"classifier_from_token\": [\"no\", \"yes\"]}'");
    if (flags->convert == CONFIG_CONVERT_EMBED && pooling->head != HEAD_NONE) {
        pooling->head = HEAD_NONE;
        pooling->activates = true;
        pooling->uses_template = false;
    }
    if (pooling->head != HEAD_NONE && flags->chat_template)
        pooling->uses_template = true;
    return true;
}

static bool read_mode(const char *name, enum pooling_mode *mode, struct error *err)
{
    static const char *const names[] = {
        [POOL_LAST] = "LAST", [POOL_MEAN] = "MEAN", [POOL_FIRST] = "CLS"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcasecmp(name, names[i]) == 0) {
            *mode = (enum pooling_mode)i;
            return true;
        }
    }
    return error_set(err, ERROR_UNSUPPORTED,
                     "the pooling type %.40s is not supported; LAST, MEAN and CLS are", name);
}

static bool read_pooler(const json_t *pooler, struct pooling *pooling, struct error *err)
{
    struct setting_reader reader = {.object = pooler, .err = err};
    pooling->activates = setting_flag(&reader, "use_activation",
                                      setting_flag(&reader, "normalize", pooling->activates));
    const char *mode =
        setting_text(&reader, "seq_pooling_type", setting_text(&reader, "pooling_type", NULL));
    if (mode && !read_mode(mode, &pooling->mode, err))
        return false;
    const json_t *dimensions = json_member(pooler, "dimensions");
    if (!dimensions)
        return true;
    pooling->dimensions = (uint32_t)json_integer_value(dimensions);
    return pooling_check_dimensions(pooling, json_integer_value(dimensions), err);
}

static bool resolve(struct sources *sources, struct pooling *pooling, struct error *err)
{
    const json_t *pooler = sources->pooler;
    if (!read_config(sources, pooling, err))
        return error_prefix(err, "%s/config.json", sources->folder);
    struct saved_modules saved = {
        .folder = sources->folder,
        .list = sources->modules,
        .reads_mode =
            !json_member(pooler, "pooling_type") && !json_member(pooler, "seq_pooling_type"),
        .message = &sources->message,
    };
    if ((saved.list && !saved_modules_read(&saved, pooling, err)) ||
        !read_head_tokens(sources, pooling, err) || !convert(sources->flags, pooling, err))
        return false;
    if (!read_pooler(pooler, pooling, err))
        return error_prefix(err, "--pooler-config");
    buffer_append_byte(&sources->message, (char)pooling->head);
    return digest_of_buffer(&sources->message, &pooling->digest, err);
}

/* Flags that would otherwise be ignored. */
static bool check_generates(const struct sources *sources, struct error *err)
{
    if (json_object_size(sources->pooler) > 0)
        return error_set(err, ERROR_INVALID, "--pooler-config needs --runner pooling");
    if (sources->flags->hf_overrides && json_member(sources->settings, "classifier_from_token"))
        return error_set(err, ERROR_INVALID, "classifier_from_token needs --runner pooling");
    return true;
}

bool pooling_read(const char *folder, const struct config *config, struct pooling **pooling,
                  struct error *err)
{
    __attribute__((cleanup(release_sources))) struct sources sources = {folder, .flags = config};
    if (!read_sources(&sources, err))
        return false;
    if (!is_pooling(&sources))
        return check_generates(&sources, err);
    SCOPED(pooling) *read = calloc(1, sizeof *read);
    if (!read)
        return error_out_of_memory(err);
    if (!resolve(&sources, read, err))
        return false;
    *pooling = MOVE(read);
    return true;
}

void pooling_free(struct pooling *pooling)
{
    if (!pooling)
        return;
    json_decref(pooling->head_tokens);
    json_decref(pooling->allowed_dimensions);
    json_decref(pooling->prompts);
    json_decref(pooling->usual_prompt);
    json_decref(pooling->template_name);
    json_decref(pooling->template_variables);
    free(pooling);
}

bool pooling_check_dimensions(const struct pooling *pooling, int64_t dimensions, struct error *err)
{
    if (pooling->head != HEAD_NONE)
        return error_set(err, ERROR_INVALID, "a reranker's score has no dimensions");
    if (dimensions < 1 || dimensions > pooling->width)
        return error_set(err, ERROR_INVALID, "dimensions must be from 1 to %u, not %" PRId64,
                         pooling->width, dimensions);
    const json_t *allowed = pooling->allowed_dimensions;
    bool is_allowed = json_array_size(allowed) == 0;
    for (size_t i = 0; i < json_array_size(allowed); i++)
        is_allowed |= json_number_value(json_array_get(allowed, i)) == (double)dimensions;
    if (is_allowed)
        return true;
    SCOPED_BUFFER list = {0};
    json_write_value(&list, allowed);
    return error_set(err, ERROR_INVALID, "dimensions must be one of this model's, %.120s",
                     buffer_string(&list));
}

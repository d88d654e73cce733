#include "server/api/model/served_model.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/arithmetic.h"
#include "base/file.h"
#include "base/log.h"
#include "runtime/engine/engine.h"
#include "server/api/model/vector_model.h"

enum {
    MAX_TOKENIZER_FILE_BYTES = 256 << 20
};

struct served_model *served_model_open(const struct config *config, const char *folder,
                                       struct error *err)
{
    SCOPED(served_model) *model = calloc(1, sizeof *model);
    if (!model || !(model->folder = strdup(folder))) {
        error_out_of_memory(err);
        return NULL;
    }
    model->config = config;
    model->created = time(NULL);
    model->description = model_description_open_to_serve(folder, config, err);
    if (!model->description)
        return NULL;
    model->vocabulary = model->description->vocabulary;
    model->adapters = adapter_catalog_new(config, model->description, err);
    return model->adapters ? MOVE(model) : NULL;
}

static bool load_grammar_vocabulary(struct served_model *model, struct error *err)
{
    struct eos_tokens eos = engine_eos_tokens(model->description, model->tokenizer);
    model->grammar_vocabulary =
        grammar_vocabulary_new(model->tokenizer, model->vocabulary, eos.ids, eos.count, err);
    return model->grammar_vocabulary != NULL;
}

static enum config_tool_parser choose_tool_parser(const struct served_model *model)
{
    enum config_tool_parser chosen = model->config->tool_call_parser;
    if (!chat_template_ignores_tools(model->template))
        return chosen;
    log_info("the chat template ignores tools, so they are described in the system text, with "
             "calls in Hermes' format");
    if (chosen == CONFIG_TOOL_PARSER_AUTO)
        return CONFIG_TOOL_PARSER_HERMES;
    if (chosen != CONFIG_TOOL_PARSER_HERMES)
        log_warning("--tool-call-parser names another format, so such calls will not be read");
    return chosen;
}

/* A model whose own template is missing or beyond us still serves completions. */
static bool load_template(struct served_model *model, struct error *err)
{
    const struct config *config = model->config;
    struct error problem;
    model->template =
        chat_template_load(model->folder, config->chat_template, model->tokenizer, &problem);
    if (model->template) {
        model->reply_format = reply_format_detect(chat_template_source(model->template, true),
                                                  choose_tool_parser(model),
                                                  config->reasoning_parser, model->tokenizer);
        return true;
    }
    if (config->chat_template || problem.code == ERROR_MEMORY) {
        *err = problem;
        return false;
    }
    log_warning("chat is off until --chat-template gives a template: %s", problem.message);
    return true;
}

static bool load_task(struct served_model *model, struct error *err)
{
    if (!model->description->pooling)
        return load_grammar_vocabulary(model, err) && load_template(model, err);
    model->vectors = vector_model_load(model->description, model->tokenizer, model->config, err);
    return model->vectors != NULL;
}

static bool read_template_variables(struct served_model *model, struct error *err)
{
    const char *text = model->config->default_chat_template_kwargs;
    model->template_variables = text ? json_parse(text, strlen(text), err) : NULL;
    return !text || model->template_variables;
}

/* As JSON again, so that their spacing leaves the fingerprint alone. */
static bool append_template_variables(struct buffer *message, const json_t *variables,
                                      struct error *err)
{
    SCOPED_MEMORY char *text = json_dumps(variables, JSON_COMPACT);
    if (!text)
        return error_out_of_memory(err);
    digest_append_field(message, text, strlen(text));
    return true;
}

static bool append_file(struct buffer *message, const char *folder, const char *name,
                        struct error *err)
{
    SCOPED_MEMORY char *path = path_join(folder, name, err);
    SCOPED_BUFFER contents = {0};
    if (!path || (file_exists(path) && !file_read(path, MAX_TOKENIZER_FILE_BYTES, &contents, err)))
        return false;
    digest_append_field(message, contents.data, contents.length);
    return true;
}

static bool digest_text_parts(struct served_model *model, struct error *err)
{
    static const char *const files[] = {"tokenizer.json", "tokenizer_config.json",
                                        "special_tokens_map.json", "generation_config.json"};
    SCOPED_BUFFER message = {0};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (!append_file(&message, model->folder, files[i], err))
            return false;
    }
    if (model->config->generation_config == CONFIG_SAMPLING_NEUTRAL)
        digest_append_field(&message, "neutral", strlen("neutral"));
    if (model->config->override_generation_config)
        digest_append_field(&message, &model->description->generation,
                            sizeof model->description->generation);
    if (model->config->logprobs_mode == CONFIG_LOGPROBS_PROCESSED)
        digest_append_field(&message, "processed", strlen("processed"));
    if (model->template) {
        const char *parts[] = {chat_template_source(model->template, false),
                               chat_template_source(model->template, true),
                               tool_format_name(model->reply_format.tools),
                               reasoning_markers[model->reply_format.reasoning].open};
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            digest_append_field(&message, parts[i], strlen(parts[i]));
    }
    if (model->vectors)
        vector_model_append(model->vectors, &message);
    if (json_object_size(model->template_variables) > 0 &&
        !append_template_variables(&message, model->template_variables, err))
        return false;
    return digest_of_buffer(&message, &model->text_digest, err);
}

bool served_model_load_text(struct served_model *model, struct error *err)
{
    model->tokenizer = tokenizer_load(model->folder, err);
    return model->tokenizer && load_task(model, err) && read_template_variables(model, err) &&
           digest_text_parts(model, err);
}

struct fingerprint served_model_fingerprint(const struct served_model *model, uint64_t weights)
{
    struct fingerprint fingerprint;
    (void)snprintf(fingerprint.text, sizeof fingerprint.text, "fp_%016" PRIx64,
                   weights ^ digest_beginning(&model->text_digest));
    return fingerprint;
}

void served_model_free(struct served_model *model)
{
    if (!model)
        return;
    json_decref(model->template_variables);
    chat_template_free(model->template);
    vector_model_free(model->vectors);
    grammar_vocabulary_free(model->grammar_vocabulary);
    tokenizer_free(model->tokenizer);
    adapter_catalog_free(model->adapters);
    model_description_free(model->description);
    free(model->folder);
    free(model);
}

size_t served_name_count(const struct config *config)
{
    return MAX(config->served_model_name.count, 1);
}

const char *served_name(const struct config *config, size_t index)
{
    return config->served_model_name.count > 0 ? config->served_model_name.items[index]
                                               : config->model;
}

bool served_model_find(const struct served_model *model, const char *name, struct adapter **adapter,
                       struct api_error *failure)
{
    *adapter = adapter_catalog_find(model->adapters, name);
    if (*adapter)
        return true;
    for (size_t i = 0; i < served_name_count(model->config); i++) {
        if (strcmp(name, served_name(model->config, i)) == 0)
            return true;
    }
    api_error_write(failure, ERROR_NOT_FOUND, "model",
                    "the model \"%.128s\" does not exist; this server has \"%s\"%s", name,
                    served_name(model->config, 0),
                    model->config->enable_lora ? ", and the adapters in /v1/models" : "");
    return false;
}

#include "server/api/model/vector_model.h"

#include <string.h>

#include "base/file.h"

enum {
    MAX_HEAD_TOKENS = 2
};

static bool load_template(struct vector_model *model, const char *folder, const char *override,
                          const struct tokenizer *tokenizer, struct error *err)
{
    const char *name = json_string_value(model->pooling->template_name);
    SCOPED_BUFFER path = {0};
    if (name && !override) {
        buffer_printf(&path, "%s/additional_chat_templates/%s.jinja", folder, name);
        if (!buffer_check(&path, err))
            return false;
        if (strchr(name, '/') || !file_exists(path.data))
            return error_set(err, ERROR_NOT_FOUND,
                             "sentence_bert_config.json names the chat template %.64s, which is "
                             "not in additional_chat_templates",
                             name);
        override = path.data;
    }
    model->template = chat_template_load_verbatim(folder, override, tokenizer, err);
    return model->template != NULL;
}

static bool find_token(const json_t *name, const struct tokenizer *tokenizer, uint32_t vocabulary,
                       int32_t *token, struct error *err)
{
    int64_t id = -1;
    if (json_is_string(name)) {
        *token = tokenizer_find(tokenizer, json_string_value(name), json_string_length(name));
        if (*token == NO_TOKEN)
            return error_set(err, ERROR_INVALID,
                             "classifier_from_token: the vocabulary has no token \"%.64s\"",
                             json_string_value(name));
        id = *token;
    } else {
        (void)json_to_integer(name, &id);
    }
    if (id < 0 || id >= vocabulary)
        return error_set(err, ERROR_INVALID, "a reranker's tokens must have ids from 0 to %u",
                         vocabulary - 1);
    *token = (int32_t)id;
    return true;
}

static bool load_head(struct vector_model *model, const struct model_description *description,
                      const struct tokenizer *tokenizer, struct error *err)
{
    const json_t *names = model->pooling->head_tokens;
    int32_t tokens[MAX_HEAD_TOKENS];
    size_t count = MIN(json_array_size(names), MAX_HEAD_TOKENS);
    for (size_t i = 0; i < count; i++) {
        if (!find_token(json_array_get(names, i), tokenizer, description->vocabulary, &tokens[i],
                        err))
            return false;
    }
    model->head = model_description_read_head(description, tokens, count, err);
    if (model->head && !model->template && model->pooling->head == HEAD_LOGITS)
        log_warning("this reranker has no template, so clients must format the query and the "
                    "documents as it was trained; or give one with --chat-template");
    return model->head != NULL;
}

static bool load(struct vector_model *model, const struct model_description *description,
                 const struct tokenizer *tokenizer, const struct config *config, struct error *err)
{
    const struct pooling *pooling = description->pooling;
    model->pooling = pooling;
    if (config->chat_template && !pooling->uses_template)
        log_warning("--chat-template has no effect: this embedding model takes texts as they are");
    if (pooling->uses_template &&
        !load_template(model, description->folder, config->chat_template, tokenizer, err))
        return false;
    if (pooling->head != HEAD_NONE)
        return load_head(model, description, tokenizer, err);
    return true;
}

static void log_task(const struct vector_model *model)
{
    static const char *const modes[] = {
        [POOL_LAST] = "the last token",
        [POOL_MEAN] = "the mean of the tokens",
        [POOL_FIRST] = "the first token",
    };
    const struct pooling *pooling = model->pooling;
    const char *through = model->template ? ", through the chat template" : "";
    if (model->head)
        log_info("reranking by %s%s; scores are %s", modes[pooling->mode], through,
                 pooling->activates ? "probabilities" : "logits");
    else
        log_info("embedding as %s%s; vectors have %u dimensions and are %snormalized",
                 modes[pooling->mode], through, pooling->dimensions,
                 pooling->activates ? "" : "not ");
}

struct vector_model *vector_model_load(const struct model_description *description,
                                       const struct tokenizer *tokenizer,
                                       const struct config *config, struct error *err)
{
    SCOPED(vector_model) *model = calloc(1, sizeof *model);
    if (!model) {
        error_out_of_memory(err);
        return NULL;
    }
    if (!load(model, description, tokenizer, config, err))
        return NULL;
    log_task(model);
    return MOVE(model);
}

void vector_model_free(struct vector_model *model)
{
    if (!model)
        return;
    chat_template_free(model->template);
    score_head_free(model->head);
    free(model);
}

void vector_model_append(const struct vector_model *model, struct buffer *message)
{
    buffer_append(message, &model->pooling->digest, sizeof model->pooling->digest);
    if (model->template) {
        const char *source = chat_template_source(model->template, false);
        digest_append_field(message, source, strlen(source));
    }
    if (model->head)
        score_head_append(model->head, message);
}

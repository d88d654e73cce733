/* Loads a tokenizer, and answers questions about its tokens. */
#include "runtime/text/tokenizer/tokenizer.h"

#include <string.h>

#include "base/file.h"
#include "runtime/text/tokenizer/parts.h"

enum {
    MAX_FILE_BYTES = 256 << 20
};

static bool read_vocabulary(struct tokenizer *tokenizer, struct definition *definition,
                            struct error *err)
{
    /* Older files leave the type out. */
    const json_t *model = json_member(definition->settings, "model");
    bool has_merges = json_object_get(model, "merges");
    if (!part_is(model, "BPE") && (json_member(model, "type") || !has_merges))
        return part_refuse(model, "model", err);

    SCOPED_BUFFER spelling = {0};
    for (int32_t id; definition_next_token(definition, &spelling, &id);) {
        if (!vocabulary_add(&tokenizer->vocabulary, spelling.data, spelling.length, id, err))
            return false;
        tokenizer->vocabulary.entries[id].in_model = true;
    }
    return !definition->vocabulary.failed || error_prefix(err, "model.vocab");
}

static bool add_template_token(struct tokenizer *tokenizer, const json_t *token,
                               struct token_list *list, struct error *err)
{
    const json_t *ids = json_member(token, "ids");
    if (!json_is_array(ids))
        return error_set(err, ERROR_INVALID, "the post-processor names a token that it lacks");
    for (size_t i = 0; i < json_array_size(ids); i++) {
        int64_t id;
        if (!json_to_integer(json_array_get(ids, i), &id) || id < 0 ||
            id >= tokenizer_size(tokenizer))
            return error_set(err, ERROR_INVALID, "the post-processor adds an unknown id");
        if (!token_list_append(list, (int32_t)id, err))
            return false;
    }
    return true;
}

static bool add_post_processor(void *target, const json_t *json, struct error *err)
{
    struct tokenizer *tokenizer = target;
    if (part_is(json, "ByteLevel"))
        return true; /* It only trims offsets. */
    if (!part_is(json, "TemplateProcessing"))
        return part_refuse(json, "post-processor", err);

    size_t text_count = 0;
    bool is_first = tokenizer->prefix.count + tokenizer->suffix.count == 0;
    const json_t *pieces = json_member(json, "single");
    for (size_t i = 0; i < json_array_size(pieces); i++) {
        const json_t *special = json_member(json_array_get(pieces, i), "SpecialToken");
        const char *name = json_string_value(json_member(special, "id"));
        struct token_list *list = text_count == 0 ? &tokenizer->prefix : &tokenizer->suffix;
        if (!name)
            text_count++;
        else if (!add_template_token(
                     tokenizer, json_member(json_member(json, "special_tokens"), name), list, err))
            return false;
    }
    if (text_count != 1 || !is_first)
        return error_set(err, ERROR_UNSUPPORTED,
                         "the post-processor must be one template that holds the text once");
    return true;
}

static bool assemble(struct tokenizer *tokenizer, struct definition *definition,
                     const json_t *config, struct error *err)
{
    const json_t *settings = definition->settings;
    if (!read_vocabulary(tokenizer, definition, err))
        return false;
    tokenizer->normalizer = normalizer_new(json_member(settings, "normalizer"), err);
    if (!tokenizer->normalizer || !read_special_tokens(tokenizer, settings, config, err))
        return false;
    tokenizer->pre_tokenizer = pre_tokenizer_new(json_member(settings, "pre_tokenizer"), err);
    if (!tokenizer->pre_tokenizer)
        return false;
    tokenizer->bpe = bpe_new(definition, &tokenizer->vocabulary, err);
    return tokenizer->bpe &&
           part_for_each(json_member(settings, "post_processor"), "processors", add_post_processor,
                         tokenizer, err) &&
           decode_vocabulary(json_member(settings, "decoder"), &tokenizer->vocabulary,
                             &tokenizer->decoded, err);
}

struct tokenizer *tokenizer_parse(const char *text, size_t length, const json_t *config,
                                  struct error *err)
{
    SCOPED_DEFINITION definition = {0};
    if (!definition_read(text, length, &definition, err))
        return NULL;
    SCOPED(tokenizer) *tokenizer = calloc(1, sizeof *tokenizer);
    if (!tokenizer) {
        error_out_of_memory(err);
        return NULL;
    }
    return assemble(tokenizer, &definition, config, err) ? MOVE(tokenizer) : NULL;
}

/* Adds the members of a file that `config` lacks so far, if the folder has that file. */
static bool read_config(const char *folder, const char *name, json_t *config, struct error *err)
{
    SCOPED_MEMORY char *path = path_join(folder, name, err);
    if (!path || !file_exists(path))
        return path != NULL;
    SCOPED_JSON *members = json_parse_file(path, err);
    if (!members)
        return false;
    if (!json_is_object(members))
        return error_set(err, ERROR_INVALID, "%s is not a JSON object", path);
    const char *key;
    json_t *value;
    json_object_foreach (members, key, value)
        if (!json_object_get(config, key) && json_object_set(config, key, value) != 0)
            return error_out_of_memory(err);
    return true;
}

struct tokenizer *tokenizer_load(const char *folder, struct error *err)
{
    SCOPED_JSON *config = json_object();
    SCOPED_MEMORY char *path = path_join(folder, "tokenizer.json", err);
    SCOPED_BUFFER text = {0};
    if (!path || !file_read(path, MAX_FILE_BYTES, &text, err) ||
        !read_config(folder, "tokenizer_config.json", config, err) ||
        !read_config(folder, "special_tokens_map.json", config, err))
        return NULL;
    struct tokenizer *tokenizer = tokenizer_parse(buffer_string(&text), text.length, config, err);
    if (!tokenizer)
        error_prefix(err, "%s", path);
    return tokenizer;
}

void tokenizer_free(struct tokenizer *tokenizer)
{
    if (!tokenizer)
        return;
    vocabulary_release(&tokenizer->vocabulary);
    json_decref(tokenizer->named_tokens);
    added_tokens_release(&tokenizer->raw_added);
    normalizer_free(tokenizer->normalizer);
    added_tokens_release(&tokenizer->normalized_added);
    pre_tokenizer_free(tokenizer->pre_tokenizer);
    bpe_free(tokenizer->bpe);
    token_list_release(&tokenizer->prefix);
    token_list_release(&tokenizer->suffix);
    decoded_tokens_release(&tokenizer->decoded);
    free(tokenizer);
}

uint32_t tokenizer_size(const struct tokenizer *tokenizer)
{
    return tokenizer->vocabulary.size;
}

static bool is_known(const struct tokenizer *tokenizer, int32_t id)
{
    return id >= 0 && (uint32_t)id < tokenizer_size(tokenizer);
}

struct token_bytes tokenizer_token_bytes(const struct tokenizer *tokenizer, int32_t id)
{
    if (!is_known(tokenizer, id))
        return (struct token_bytes){"", 0};
    const uint32_t *offsets = &tokenizer->decoded.offsets[id];
    return (struct token_bytes){buffer_string(&tokenizer->decoded.bytes) + offsets[0],
                                offsets[1] - offsets[0]};
}

bool tokenizer_is_control(const struct tokenizer *tokenizer, int32_t id)
{
    return is_known(tokenizer, id) && tokenizer->vocabulary.entries[id].control;
}

bool tokenizer_is_added(const struct tokenizer *tokenizer, int32_t id)
{
    return is_known(tokenizer, id) && tokenizer->vocabulary.entries[id].added;
}

int32_t tokenizer_find_added(const struct tokenizer *tokenizer, const char *spelling)
{
    int32_t id = vocabulary_find(&tokenizer->vocabulary, spelling, strlen(spelling));
    return tokenizer_is_added(tokenizer, id) ? id : NO_TOKEN;
}

const json_t *tokenizer_named_tokens(const struct tokenizer *tokenizer)
{
    return tokenizer->named_tokens;
}

int32_t tokenizer_named_id(const struct tokenizer *tokenizer, const char *name)
{
    const char *spelling = json_string_value(json_member(tokenizer->named_tokens, name));
    return spelling ? tokenizer_find_added(tokenizer, spelling) : NO_TOKEN;
}

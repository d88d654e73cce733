/* Puts a tokenizer together from a model's files, and takes it apart. */
#include "base/file.h"
#include "runtime/text/tokenizer/file/part.h"
#include "runtime/text/tokenizer/state.h"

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
           post_processor_read(&tokenizer->post_processor, json_member(settings, "post_processor"),
                               tokenizer_size(tokenizer), err) &&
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
    SCOPED_JSON *members = NULL;
    if (!json_parse_optional_file(folder, name, &members, err))
        return false;
    if (members && !json_is_object(members))
        return error_set(err, ERROR_INVALID, "%s/%s is not a JSON object", folder, name);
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
    post_processor_release(&tokenizer->post_processor);
    decoded_tokens_release(&tokenizer->decoded);
    free(tokenizer);
}

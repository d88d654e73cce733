/* Reads the added tokens of tokenizer.json and the names that the configuration gives to some. */
#include <string.h>

#include "base/arithmetic.h"
#include "runtime/text/tokenizer/file/part.h"
#include "runtime/text/tokenizer/state.h"

/* A token is given as its spelling, or as an object with that as "content". */
static json_t *token_spelling(json_t *token)
{
    json_t *spelling = json_is_object(token) ? json_member(token, "content") : token;
    return json_string_length(spelling) > 0 ? spelling : NULL;
}

static int32_t find_spelling(const struct tokenizer *tokenizer, const json_t *spelling)
{
    return vocabulary_find(&tokenizer->vocabulary, json_string_value(spelling),
                           json_string_length(spelling));
}

static bool make_findable(struct tokenizer *tokenizer, const json_t *flags, int32_t id,
                          struct error *err)
{
    struct token_bytes plain = vocabulary_spelling(&tokenizer->vocabulary, id);
    SCOPED_BUFFER spelling = {0};
    buffer_append(&spelling, plain.data, plain.length);
    struct text_range own = {0, plain.length};
    bool normalized = part_flag(flags, "normalized", false);
    if (!buffer_check(&spelling, err) ||
        (normalized && !normalizer_apply(tokenizer->normalizer, &spelling, &own, 1, err)))
        return false;

    struct added_token token = {
        .spelling = spelling,
        .prepended_length = own.start,
        .id = id,
        .single_word = part_flag(flags, "single_word", false),
        .strips_left = part_flag(flags, "lstrip", false),
        .strips_right = part_flag(flags, "rstrip", false),
    };
    spelling = (struct buffer){0};
    return added_tokens_add(normalized ? &tokenizer->normalized_added : &tokenizer->raw_added,
                            token, err);
}

/* The first mention of a token sets its flags. `id` counts only if the model lacks the token. */
static bool add_token(struct tokenizer *tokenizer, json_t *json, int64_t id, struct error *err)
{
    struct vocabulary *vocabulary = &tokenizer->vocabulary;
    const json_t *spelling = token_spelling(json);
    if (!spelling)
        return error_set(err, ERROR_INVALID, "an added token has no content");
    const char *text = json_string_value(spelling);
    size_t length = json_string_length(spelling);
    int32_t known = find_spelling(tokenizer, spelling);
    if (known != NO_TOKEN)
        id = known;
    else if (!vocabulary_add(vocabulary, text, length, id, err))
        return error_prefix(err, "the added token %s", text);

    struct vocabulary_entry *entry = &vocabulary->entries[id];
    entry->control |= part_flag(json, "special", false);
    if (entry->added)
        return true;
    entry->added = true;
    return make_findable(tokenizer, json, (int32_t)id, err);
}

static bool add_listed_tokens(struct tokenizer *tokenizer, const json_t *settings,
                              const json_t *config, struct error *err)
{
    json_t *token;
    size_t index;
    json_array_foreach (json_member(settings, "added_tokens"), index, token) {
        int64_t id = NO_TOKEN;
        json_to_integer(json_member(token, "id"), &id);
        if (!add_token(tokenizer, token, id, err))
            return false;
    }
    const char *id_text;
    json_object_foreach (json_member(config, "added_tokens_decoder"), id_text, token)
        if (!add_token(tokenizer, token, strtoll(id_text, NULL, 10), err))
            return false;
    return true;
}

/* A spelling that the vocabulary lacks gets no token: the model never learnt one. */
static bool make_control(struct tokenizer *tokenizer, json_t *token, struct error *err)
{
    const json_t *spelling = token_spelling(token);
    int32_t id = spelling ? find_spelling(tokenizer, spelling) : NO_TOKEN;
    if (id == NO_TOKEN)
        return true;
    tokenizer->vocabulary.entries[id].control = true;
    return add_token(tokenizer, token, id, err);
}

static bool name_token(struct tokenizer *tokenizer, const char *name, json_t *token,
                       struct error *err)
{
    if (json_object_set(tokenizer->named_tokens, name, token_spelling(token)) != 0)
        return error_out_of_memory(err);
    return make_control(tokenizer, token, err);
}

static bool add_named_tokens(struct tokenizer *tokenizer, const json_t *names, struct error *err)
{
    const char *name;
    json_t *token;
    json_object_foreach ((json_t *)names, name, token) {
        const char *last_word = strrchr(name, '_');
        if (last_word && strcmp(last_word, "_token") == 0 && token_spelling(token) &&
            !name_token(tokenizer, name, token, err))
            return false;
    }
    return true;
}

static bool add_extra_tokens(struct tokenizer *tokenizer, const json_t *extra, struct error *err)
{
    json_t *token;
    size_t index;
    json_array_foreach (extra, index, token)
        if (!make_control(tokenizer, token, err))
            return false;
    return add_named_tokens(tokenizer, extra, err);
}

/* GPT-2's configuration names no token, and relies on the defaults of its class in transformers. */
static bool add_gpt2_names(struct tokenizer *tokenizer, struct error *err)
{
    static const char *const names[] = {"bos_token", "eos_token", "unk_token"};
    static const char spelling[] = "<|endoftext|>";
    if (json_object_size(tokenizer->named_tokens) > 0 ||
        tokenizer_find_added(tokenizer, spelling) == NO_TOKEN)
        return true;
    SCOPED_JSON *token = json_string(spelling);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!name_token(tokenizer, names[i], token, err))
            return false;
    return true;
}

static void finish_added(struct added_tokens *added, const struct vocabulary *vocabulary)
{
    for (size_t i = 0; i < added->count; i++)
        added->tokens[i].control = vocabulary->entries[added->tokens[i].id].control;
    added_tokens_sort(added);
}

bool read_special_tokens(struct tokenizer *tokenizer, const json_t *settings, const json_t *config,
                         struct error *err)
{
    tokenizer->named_tokens = json_object();
    if (!tokenizer->named_tokens)
        return error_out_of_memory(err);
    if (!add_listed_tokens(tokenizer, settings, config, err) ||
        !add_named_tokens(tokenizer, config, err) ||
        !add_extra_tokens(tokenizer, json_member(config, "additional_special_tokens"), err) ||
        !add_extra_tokens(tokenizer, json_member(config, "extra_special_tokens"), err) ||
        !add_gpt2_names(tokenizer, err))
        return false;
    finish_added(&tokenizer->raw_added, &tokenizer->vocabulary);
    finish_added(&tokenizer->normalized_added, &tokenizer->vocabulary);
    return true;
}

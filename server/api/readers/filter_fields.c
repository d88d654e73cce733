#include "server/api/readers/filter_fields.h"

#include <string.h>

#include "runtime/engine/request/token_filter.h"

enum {
    /* The engine's thread looks through the words at every draw. */
    MAX_BAD_WORDS = 1024,
    MAX_BAD_WORD_BYTES = 256,
};

static bool is_in_vocabulary(const struct token_list *tokens, uint32_t vocabulary)
{
    for (size_t i = 0; i < tokens->count; i++) {
        if ((uint32_t)tokens->ids[i] >= vocabulary)
            return false;
    }
    return true;
}

static bool ban_spelling(struct token_filter *filter, const struct served_model *model,
                         const char *text, size_t length, struct error *err)
{
    struct token_list run = {0};
    bool banned =
        tokenizer_encode(model->tokenizer, text, length, &(struct encode_options){0}, &run, err);
    if (banned && run.count > 0 && is_in_vocabulary(&run, model->vocabulary))
        banned = token_filter_ban(filter, &run, err);
    token_list_release(&run);
    return banned;
}

/* A word has other tokens after a space. */
static bool ban_word(struct token_filter *filter, const struct served_model *model,
                     const json_t *word, struct api_error *failure)
{
    if (!json_is_string(word))
        return api_error_invalid(failure, "bad_words", "bad_words holds %s where a word belongs",
                                 json_type_name(word));
    size_t blanks = strspn(json_string_value(word), " ");
    size_t length = json_string_length(word) - blanks;
    if (length == 0 || length > MAX_BAD_WORD_BYTES)
        return api_error_invalid(failure, "bad_words",
                                 "each of bad_words must have 1 to %d bytes after its leading "
                                 "spaces, not %zu",
                                 MAX_BAD_WORD_BYTES, length);
    char spaced[1 + MAX_BAD_WORD_BYTES] = " ";
    memcpy(spaced + 1, json_string_value(word) + blanks, length);
    return (ban_spelling(filter, model, spaced + 1, length, &failure->error) &&
            ban_spelling(filter, model, spaced, 1 + length, &failure->error)) ||
           api_error_blame(failure, "bad_words");
}

static bool start_filter(struct generation_request *request, uint32_t vocabulary, const json_t *ids,
                         const struct fields *fields)
{
    struct token_list allowed = {0};
    if (field_token_ids(fields, "allowed_token_ids", ids, vocabulary, &allowed))
        request->filter = token_filter_new(vocabulary, &allowed, &fields->failure->error);
    token_list_release(&allowed);
    return request->filter != NULL;
}

bool filter_fields_read(struct generation_request *request, const struct served_model *model,
                        const struct fields *fields)
{
    const json_t *ids = field_if_used(fields, "allowed_token_ids", JSON_ARRAY);
    const json_t *words = field_if_used(fields, "bad_words", JSON_ARRAY);
    if (!fields_ok(fields) || (!ids && !words))
        return fields_ok(fields);
    if (json_array_size(words) > MAX_BAD_WORDS)
        return api_error_invalid(fields->failure, "bad_words",
                                 "bad_words has %zu words; the limit is %d", json_array_size(words),
                                 MAX_BAD_WORDS);
    if (!start_filter(request, model->vocabulary, ids, fields))
        return false;
    for (size_t i = 0; i < json_array_size(words); i++) {
        if (!ban_word(request->filter, model, json_array_get(words, i), fields->failure))
            return false;
    }
    return true;
}

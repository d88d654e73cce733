/* Requests: {load: folder}, {encode: text, special, client: [[start, end]], guarded: [id]} and
 * {decode: [id], prompt: [id], skip}, which is answered with each token's piece and then the end.
 */
#include "base/arithmetic.h"
#include "runtime/text/tokenizer/detokenizer.h"
#include "tests/support/driver_main.h"

static struct tokenizer *tokenizer;

static bool read_ids(const json_t *list, struct token_list *ids, struct error *err)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!token_list_append(ids, (int32_t)json_integer_value(json_array_get(list, i)), err))
            return false;
    return true;
}

static json_t *encode(const json_t *request, struct error *err)
{
    struct text_range ranges[64];
    const json_t *client = json_member(request, "client");
    size_t range_count = json_array_size(client);
    if (range_count > COUNT_OF(ranges)) {
        error_write(err, ERROR_TOO_LARGE, "the driver takes at most %zu ranges", COUNT_OF(ranges));
        return NULL;
    }
    for (size_t i = 0; i < range_count; i++) {
        const json_t *range = json_array_get(client, i);
        ranges[i].start = (size_t)json_integer_value(json_array_get(range, 0));
        ranges[i].end = (size_t)json_integer_value(json_array_get(range, 1));
    }
    SCOPED_TOKEN_LIST guarded = {0};
    if (!read_ids(json_member(request, "guarded"), &guarded, err))
        return NULL;
    struct encode_options options = {
        .add_special_tokens = json_is_true(json_member(request, "special")),
        .client_ranges = ranges,
        .client_range_count = range_count,
        .guarded_ids = guarded.ids,
        .guarded_count = guarded.count,
    };

    const json_t *text = json_member(request, "encode");
    SCOPED_TOKEN_LIST tokens = {0};
    if (!tokenizer_encode(tokenizer, json_string_value(text), json_string_length(text), &options,
                          &tokens, err))
        return NULL;
    json_t *ids = json_array();
    for (size_t i = 0; i < tokens.count; i++)
        json_array_append_new(ids, json_integer(tokens.ids[i]));
    return ids;
}

static json_t *decode(const json_t *request, struct error *err)
{
    SCOPED_TOKEN_LIST prompt = {0};
    SCOPED_TOKEN_LIST tokens = {0};
    if (!read_ids(json_member(request, "prompt"), &prompt, err) ||
        !read_ids(json_member(request, "decode"), &tokens, err))
        return NULL;
    struct detokenizer detokenizer = detokenizer_start(tokenizer, prompt.ids, prompt.count,
                                                       json_is_true(json_member(request, "skip")));
    json_t *pieces = json_array();
    for (size_t i = 0; i <= tokens.count; i++) {
        SCOPED_BUFFER piece = {0};
        if (i < tokens.count)
            detokenizer_push(&detokenizer, tokens.ids[i], &piece);
        else
            detokenizer_finish(&detokenizer, &piece);
        json_t *string = json_stringn(buffer_string(&piece), piece.length);
        json_array_append_new(pieces, string ? string : json_null());
    }
    return pieces;
}

json_t *driver_answer(const json_t *request, struct error *err)
{
    if (json_member(request, "encode"))
        return encode(request, err);
    if (json_member(request, "decode"))
        return decode(request, err);
    tokenizer_free(tokenizer);
    tokenizer = tokenizer_load(json_string_value(json_member(request, "load")), err);
    return tokenizer ? json_deep_copy(tokenizer_named_tokens(tokenizer)) : NULL;
}

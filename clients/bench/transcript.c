#include "clients/bench/transcript.h"

#include "base/arithmetic.h"
#include "base/scoped.h"
#include "clients/api/reply.h"

enum {
    QUOTED_BYTES = 24,
};

json_t *transcript_new(void)
{
    return json_pack("{s:s, s:s, s:n, s:[], s:[], s:[]}", "text", "", "reasoning", "",
                     "finish_reason", "token_ids", "logprobs", "top_logprobs");
}

static bool extend_text(json_t *transcript, const char *name, const json_t *more)
{
    if (json_string_length(more) == 0)
        return true;
    json_t *text = json_object_get(transcript, name);
    SCOPED_BUFFER joined = {0};
    buffer_append(&joined, json_string_value(text), json_string_length(text));
    buffer_append(&joined, json_string_value(more), json_string_length(more));
    return !joined.failed && json_string_setn_nocheck(text, joined.data, joined.length) == 0;
}

static bool extend_list(json_t *transcript, const char *name, json_t *more)
{
    return !json_is_array(more) || json_array_extend(json_object_get(transcript, name), more) == 0;
}

static bool append_member(json_t *transcript, const char *name, json_t *value)
{
    return !value || json_array_append(json_object_get(transcript, name), value) == 0;
}

static bool add_logprobs(json_t *transcript, const json_t *logprobs)
{
    size_t index;
    const json_t *entry;
    json_array_foreach (json_member(logprobs, "content"), index, entry) { /* As chat has them. */
        if (!append_member(transcript, "logprobs", json_member(entry, "logprob")) ||
            !append_member(transcript, "top_logprobs", json_member(entry, "top_logprobs")))
            return false;
    }
    return extend_list(transcript, "logprobs", json_member(logprobs, "token_logprobs")) &&
           extend_list(transcript, "top_logprobs", json_member(logprobs, "top_logprobs"));
}

bool transcript_add(json_t *transcript, const json_t *reply, struct error *err)
{
    const json_t *choice = reply_choice(reply);
    json_t *finish_reason = json_member(choice, "finish_reason");
    bool added = extend_text(transcript, "text", choice_content(choice)) &&
                 extend_text(transcript, "reasoning", choice_reasoning(choice)) &&
                 extend_list(transcript, "token_ids", json_member(choice, "token_ids")) &&
                 add_logprobs(transcript, json_member(choice, "logprobs")) &&
                 (!finish_reason || !json_object_set(transcript, "finish_reason", finish_reason));
    return added || error_out_of_memory(err);
}

static void write_value(struct buffer *out, const json_t *value)
{
    SCOPED_MEMORY char *dumped =
        json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10));
    buffer_append_string(out, dumped ? dumped : "nothing");
}

static void write_pair(struct buffer *out, const json_t *expected, const json_t *actual)
{
    write_value(out, expected);
    buffer_append_string(out, " alone, ");
    write_value(out, actual);
    buffer_append_string(out, " now");
}

static bool write_token_difference(struct buffer *out, const json_t *expected, const json_t *actual)
{
    static const char *const lists[] = {"token_ids", "logprobs", "top_logprobs"};
    bool any_left = true;
    for (size_t token = 0; any_left; token++) {
        any_left = false;
        for (size_t i = 0; i < COUNT_OF(lists); i++) {
            const json_t *wanted = json_array_get(json_object_get(expected, lists[i]), token);
            const json_t *got = json_array_get(json_object_get(actual, lists[i]), token);
            any_left |= wanted || got;
            if ((wanted || got) && !json_equal(wanted, got)) {
                buffer_printf(out, "at output token %zu, %s has ", token + 1, lists[i]);
                write_pair(out, wanted, got);
                return true;
            }
        }
    }
    return false;
}

static json_t *quote_from(const json_t *text, size_t start)
{
    SCOPED_BUFFER quote = {0};
    if (json_string_length(text) > start)
        buffer_append_as_utf8(&quote, json_string_value(text) + start,
                              MIN(json_string_length(text) - start, QUOTED_BYTES));
    return json_stringn(buffer_string(&quote), quote.length);
}

static bool write_text_difference(struct buffer *out, const char *name, const json_t *expected,
                                  const json_t *actual)
{
    const json_t *wanted = json_object_get(expected, name);
    const json_t *got = json_object_get(actual, name);
    if (json_equal(wanted, got))
        return false;
    size_t same = 0;
    while (same < MIN(json_string_length(wanted), json_string_length(got)) &&
           json_string_value(wanted)[same] == json_string_value(got)[same])
        same++;
    buffer_printf(out, "after %zu bytes, %s has ", same, name);
    SCOPED_JSON *wanted_rest = quote_from(wanted, same);
    SCOPED_JSON *got_rest = quote_from(got, same);
    write_pair(out, wanted_rest, got_rest);
    return true;
}

void transcript_write_difference(struct buffer *out, const json_t *expected, const json_t *actual)
{
    if (write_token_difference(out, expected, actual) ||
        write_text_difference(out, "reasoning", expected, actual) ||
        write_text_difference(out, "text", expected, actual))
        return;
    buffer_append_string(out, "finish_reason is ");
    write_pair(out, json_object_get(expected, "finish_reason"),
               json_object_get(actual, "finish_reason"));
}

/* A choice of /v1/chat/completions: a message, or a delta of one. */
#include <string.h>

#include "server/formats/choice.h"

static void add_tool_call(struct choice *choice, const struct reply_delta *call)
{
    struct buffer *out = choice_next_item(choice, CHOICE_TOOL_CALLS);
    buffer_append_byte(out, '{');
    if (choice->request->stream)
        buffer_printf(out, "\"index\":%u,", call->call_index);
    buffer_append_string(out, "\"id\":");
    json_write_string(out, call->call_id, strlen(call->call_id));
    buffer_append_string(out, ",\"type\":\"function\",\"function\":{\"name\":");
    json_write_string(out, call->call_name, strlen(call->call_name));
    buffer_append_string(out, ",\"arguments\":");
    json_write_string(out, call->text, call->length);
    buffer_append_string(out, "}}");
}

static void on_delta(void *context, const struct reply_delta *delta)
{
    struct choice *choice = context;
    if (delta->kind == REPLY_DELTA_TOOL_CALL)
        add_tool_call(choice, delta);
    else if (delta->kind == REPLY_DELTA_REASONING)
        buffer_append(&choice->columns[CHOICE_REASONING], delta->text, delta->length);
    else
        buffer_append(&choice->columns[CHOICE_TEXT], delta->text, delta->length);
}

/* Leaves the object open. */
static void write_token_entry(const struct choice *choice, int32_t token, float logprob,
                              struct buffer *out)
{
    buffer_append_string(out, "{\"token\":");
    choice_write_token(choice, token, out);
    buffer_append_string(out, ",\"logprob\":");
    choice_write_logprob(logprob, out);
    buffer_append_string(out, ",\"bytes\":[");
    struct token_bytes bytes = tokenizer_token_bytes(choice->model->tokenizer, token);
    for (size_t i = 0; i < bytes.length; i++) {
        if (i > 0)
            buffer_append_byte(out, ',');
        json_write_integer(out, (uint8_t)bytes.data[i]);
    }
    buffer_append_byte(out, ']');
}

static void add_logprobs(struct choice *choice, int32_t token, const struct output_result *result)
{
    struct buffer *out = choice_next_item(choice, CHOICE_LOGPROBS);
    write_token_entry(choice, token, result->logprob, out);
    buffer_append_string(out, ",\"top_logprobs\":[");
    for (int32_t i = 0; i < choice->request->spec.sampling.top_logprobs; i++) {
        if (i > 0)
            buffer_append_byte(out, ',');
        write_token_entry(choice, result->top_tokens[i], result->top_logprobs[i], out);
        buffer_append_byte(out, '}');
    }
    buffer_append_string(out, "]}");
}

static bool add(struct choice *choice, const struct event *event, struct error *err)
{
    if (!choice->parser)
        choice->parser = reply_parser_new(&choice->request->reply_rules, on_delta, choice, err);
    if (!choice->parser)
        return false;
    if (event->logprobs)
        add_logprobs(choice, event->token, event->logprobs);
    return reply_parser_feed(choice->parser, event->text, event->text_length, err) &&
           (event->finish == FINISH_NONE || reply_parser_finish(choice->parser, err));
}

/* `opening` is where the object's members begin. */
static void separate(struct buffer *out, size_t opening)
{
    if (out->length > opening)
        buffer_append_byte(out, ',');
}

static void write_text(const char *key, const struct buffer *text, size_t opening,
                       struct buffer *out)
{
    separate(out, opening);
    buffer_append_string(out, key);
    json_write_string(out, buffer_string(text), text->length);
}

static void write_message(const struct choice *choice, struct buffer *out)
{
    const struct buffer *content = &choice->columns[CHOICE_TEXT];
    const struct buffer *reasoning = &choice->columns[CHOICE_REASONING];
    bool has_calls = choice->columns[CHOICE_TOOL_CALLS].length > 0;
    bool whole = !choice->request->stream;

    buffer_append_string(out, whole ? ",\"message\":{" : ",\"delta\":{");
    size_t opening = out->length;
    if (whole)
        buffer_append_string(out, "\"role\":\"assistant\",\"refusal\":null");
    if (reasoning->length > 0) {
        write_text("\"reasoning\":", reasoning, opening, out);
        write_text("\"reasoning_content\":", reasoning, opening, out);
    }
    if (content->length > 0 || (whole && !has_calls))
        write_text("\"content\":", content, opening, out);
    else if (whole)
        buffer_append_string(out, ",\"content\":null");
    if (has_calls) {
        separate(out, opening);
        choice_write_list(choice, CHOICE_TOOL_CALLS, "tool_calls", out);
    }
    buffer_append_byte(out, '}');
}

static const char *write_members(const struct choice *choice, struct buffer *out)
{
    write_message(choice, out);
    if (choice->request->spec.sampling.top_logprobs == NO_LOGPROBS) {
        buffer_append_string(out, ",\"logprobs\":null");
    } else {
        buffer_append_string(out, ",\"logprobs\":{");
        choice_write_list(choice, CHOICE_LOGPROBS, "content", out);
        buffer_append_byte(out, '}');
    }
    if (choice->finish == FINISH_STOP && reply_parser_call_count(choice->parser) > 0)
        return "tool_calls";
    return finish_reason_name(choice->finish);
}

const struct choice_shape chat_shape = {
    .id_prefix = "chatcmpl-",
    .object = "chat.completion",
    .chunk_object = "chat.completion.chunk",
    .opening = "\"delta\":{\"role\":\"assistant\",\"content\":\"\"},\"logprobs\":null,"
               "\"finish_reason\":null",
    .add = add,
    .write = write_members,
};

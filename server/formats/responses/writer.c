#include "server/formats/responses/writer.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "server/formats/members.h"
#include "server/formats/named_event.h"
#include "server/formats/openai_error.h"
#include "server/formats/responses/state.h"

/* A stream keeps both too, because its closing events repeat all that came before. */
enum part {
    PART_OUTPUT, /* The closed items. */
    PART_TEXT,   /* Of the open one. */
};

static const struct item_style {
    const char *type;
    const char *id_prefix;
    const char *delta_event, *done_event;
    const char *text_key; /* In the second of those. */
} styles[] = {
    [BLOCK_TEXT] = {"message", "msg", "response.output_text.delta", "response.output_text.done",
                    "text"},
    [BLOCK_REASONING] = {"reasoning", "rs", "response.reasoning_text.delta",
                         "response.reasoning_text.done", "text"},
    [BLOCK_CALL] = {"function_call", "fc", "response.function_call_arguments.delta",
                    "response.function_call_arguments.done", "arguments"},
};

static struct response_state *state_of(const struct reply *reply)
{
    return reply->request->format_state;
}

static void open_event(const struct reply *reply, const char *name, struct buffer *out)
{
    named_event_open(name, out);
    buffer_append_string(out, ",\"sequence_number\":");
    json_write_integer(out, (int64_t)state_of(reply)->event_count++);
}

static void write_item_id(const struct reply *reply, enum reply_block block, struct buffer *out)
{
    buffer_printf(out, "\"%s_%s%u\"", styles[block].id_prefix, reply->id,
                  state_of(reply)->item_count);
}

static void write_part(const struct reply_item *item, struct rope *rope)
{
    struct buffer *out = &rope->bytes;
    buffer_append_string(out, item->block == BLOCK_TEXT
                                  ? "{\"type\":\"output_text\",\"annotations\":[],\"logprobs\":[],"
                                  : "{\"type\":\"reasoning_text\",");
    buffer_append_string(out, "\"text\":");
    answer_write_string(item->answer, PART_TEXT, rope);
    buffer_append_byte(out, '}');
}

static void write_call_names(const struct reply *reply, const struct reply_item *call,
                             struct buffer *out)
{
    const json_t *function = namespaces_resolve(&state_of(reply)->namespaces, call->call_name);
    const json_t *namespace = json_member(function, "namespace");
    write_string_member("call_id", call->call_id, out);
    write_string_member(
        "name", function ? json_string_value(json_member(function, "name")) : call->call_name, out);
    if (namespace)
        write_string_member("namespace", json_string_value(namespace), out);
}

/* As it stands when it opens or closes. */
static void write_item(const struct reply *reply, const struct reply_item *item, struct rope *rope)
{
    struct buffer *out = &rope->bytes;
    bool is_closed = item->kind == REPLY_CLOSE;
    bool is_cut = item->answer->finish == FINISH_LENGTH || item->call_is_broken;
    const char *closed_status = is_cut ? "incomplete" : "completed";
    buffer_printf(out, "{\"type\":\"%s\",\"status\":\"%s\",\"id\":", styles[item->block].type,
                  is_closed ? closed_status : "in_progress");
    write_item_id(reply, item->block, out);
    if (item->block == BLOCK_CALL) {
        write_call_names(reply, item, out);
        buffer_append_string(out, ",\"arguments\":");
        answer_write_string(item->answer, PART_TEXT, rope);
    } else {
        buffer_append_string(out, item->block == BLOCK_TEXT ? ",\"role\":\"assistant\""
                                                            : ",\"summary\":[]");
        buffer_append_string(out, ",\"content\":[");
        if (is_closed)
            write_part(item, rope);
        buffer_append_byte(out, ']');
    }
    buffer_append_byte(out, '}');
}

static void open_item_event(const struct reply *reply, const char *name, struct buffer *out)
{
    open_event(reply, name, out);
    buffer_append_string(out, ",\"output_index\":");
    json_write_integer(out, state_of(reply)->item_count);
}

static void stream_item(const struct reply *reply, const char *name, const struct reply_item *item,
                        struct buffer *out)
{
    open_item_event(reply, name, out);
    buffer_append_string(out, ",\"item\":");
    write_item(reply, item, reply->output);
    named_event_close(out);
}

/* For an event about what an item holds. The value of `key` comes next. */
static void open_inner_event(const struct reply *reply, const char *name, enum reply_block block,
                             const char *key, struct buffer *out)
{
    open_item_event(reply, name, out);
    buffer_append_string(out, ",\"item_id\":");
    write_item_id(reply, block, out);
    buffer_printf(out, "%s,\"%s\":", block == BLOCK_CALL ? "" : ",\"content_index\":0", key);
}

static void stream_part(const struct reply *reply, const char *name, const struct reply_item *item,
                        struct buffer *out)
{
    if (item->block != BLOCK_TEXT)
        return;
    open_inner_event(reply, name, item->block, "part", out);
    write_part(item, reply->output);
    named_event_close(out);
}

/* A piece of the text when it extends, and all of it when it closes. */
static void stream_text(const struct reply *reply, const struct reply_item *item,
                        struct buffer *out)
{
    const struct item_style *style = &styles[item->block];
    if (item->kind == REPLY_EXTEND) {
        open_inner_event(reply, style->delta_event, item->block, "delta", out);
        json_write_string(out, item->text, item->length);
    } else {
        open_inner_event(reply, style->done_event, item->block, style->text_key, out);
        answer_write_string(item->answer, PART_TEXT, reply->output);
    }
    if (item->block == BLOCK_TEXT)
        buffer_append_string(out, ",\"logprobs\":[]");
    named_event_close(out);
}

static void stream(const struct reply *reply, const struct reply_item *item, struct buffer *out)
{
    if (item->kind == REPLY_OPEN) {
        stream_item(reply, "response.output_item.added", item, out);
        stream_part(reply, "response.content_part.added", item, out);
    } else if (item->kind == REPLY_EXTEND) {
        stream_text(reply, item, out);
    } else if (item->kind == REPLY_CLOSE) {
        stream_text(reply, item, out);
        stream_part(reply, "response.content_part.done", item, out);
        stream_item(reply, "response.output_item.done", item, out);
    }
}

void responses_add(struct reply *reply, const struct reply_item *item, struct buffer *out)
{
    struct answer *answer = item->answer;
    if (reply->request->stream)
        stream(reply, item, out);
    if (item->kind == REPLY_EXTEND) {
        answer_add_text(answer, PART_TEXT, item->text, item->length);
    } else if (item->kind == REPLY_CLOSE) {
        answer_next_element(answer, PART_OUTPUT);
        write_item(reply, item, &answer->parts[PART_OUTPUT].recent);
        answer_clear_part(answer, PART_TEXT);
        state_of(reply)->item_count++;
    }
}

/* Leaves the object open for `error`, `incomplete_details`, `output` and `usage`. */
static void open_response(const struct reply *reply, const char *status, struct buffer *out)
{
    const struct response_state *state = state_of(reply);
    buffer_printf(out,
                  "{\"id\":\"resp_%s\",\"object\":\"response\",\"created_at\":%" PRId64
                  ",\"status\":\"%s\"",
                  reply->id, state->created_at, status);
    write_provenance(reply, out);
    buffer_append(out, state->settings.data, state->settings.length);
}

static void open_response_event(const struct reply *reply, const char *name, struct buffer *out)
{
    open_event(reply, name, out);
    buffer_append_string(out, ",\"response\":");
}

bool responses_begin(struct reply *reply, struct buffer *out)
{
    state_of(reply)->created_at = (int64_t)time(NULL);
    if (!reply->request->stream)
        return true;
    open_response_event(reply, "response.created", out);
    open_response(reply, "in_progress", out);
    buffer_append_string(out, ",\"error\":null,\"incomplete_details\":null,\"output\":[],"
                              "\"usage\":null}");
    named_event_close(out);
    return true;
}

static void write_usage(const struct usage *usage, struct buffer *out)
{
    buffer_printf(out,
                  ",\"usage\":{\"input_tokens\":%" PRIu64
                  ",\"input_tokens_details\":{\"cached_tokens\":%" PRIu64
                  ",\"cache_write_tokens\":0},\"output_tokens\":%" PRIu64
                  ",\"output_tokens_details\":{\"reasoning_tokens\":%" PRIu64
                  "},\"total_tokens\":%" PRIu64 "}",
                  usage->prompt_tokens, usage->cached_tokens, usage->completion_tokens,
                  usage->reasoning_tokens, usage->prompt_tokens + usage->completion_tokens);
}

void responses_end(struct reply *reply, struct buffer *out)
{
    bool is_cut = reply->answers[0].finish == FINISH_LENGTH;
    if (reply->request->stream)
        open_response_event(reply, is_cut ? "response.incomplete" : "response.completed", out);
    open_response(reply, is_cut ? "incomplete" : "completed", out);
    buffer_printf(out, ",\"error\":null,\"incomplete_details\":%s,",
                  is_cut ? "{\"reason\":\"max_output_tokens\"}" : "null");
    answer_write_list(&reply->answers[0], PART_OUTPUT, "output", reply->output);
    write_usage(&reply->usage, out);
    buffer_append_byte(out, '}');
    if (reply->request->stream)
        named_event_close(out);
}

/* OpenAI's SDK raises at an event that has `error`, and Codex waits for `response.failed`. */
void responses_fail(const struct api_error *failure, struct reply *stream, struct buffer *out)
{
    if (!stream) {
        openai_error_write(failure, out);
        return;
    }
    open_event(stream, "error", out);
    write_string_member("message", failure->error.message, out);
    buffer_append_byte(out, ',');
    openai_error_write_member(failure, out);
    named_event_close(out);

    open_response_event(stream, "response.failed", out);
    open_response(stream, "failed", out);
    buffer_printf(out, ",\"error\":{\"code\":\"%s\"",
                  api_error_status(failure) < 500 ? "invalid_prompt" : "server_error");
    write_string_member("message", failure->error.message, out);
    buffer_append_string(out, "},\"incomplete_details\":null,\"output\":[]");
    write_usage(&stream->usage, out);
    buffer_append_byte(out, '}');
    named_event_close(out);
}

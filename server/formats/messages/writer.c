#include "server/formats/messages/writer.h"

#include <inttypes.h>
#include <string.h>

#include "server/formats/members.h"
#include "server/formats/messages/state.h"
#include "server/formats/named_event.h"

/* A stream uses the last alone. */
enum part {
    PART_CONTENT,   /* The closed blocks. */
    PART_TEXT,      /* Of the open one. */
    PART_INPUT,     /* An open call's text again, not escaped. */
    PART_SIGNATURE, /* Of open thinking. */
};

static struct message_state *state_of(const struct reply *reply)
{
    return reply->request->format_state;
}

/* `input` must be an object, which arguments that were cut off or broken are not. */
static void write_input(const struct reply_item *call, struct rope *out)
{
    if (call->call_is_broken) {
        buffer_append_string(&out->bytes, "{\"invalid_json\":");
        answer_write_string(call->answer, PART_TEXT, out);
        buffer_append_byte(&out->bytes, '}');
    } else if (answer_part_length(&call->answer->parts[PART_INPUT]) > 0) {
        answer_write_part(call->answer, PART_INPUT, out);
    } else {
        buffer_append_string(&out->bytes, "{}");
    }
}

/* With what has been gathered, which is nothing when a stream opens it. */
static void write_block(const struct reply_item *item, struct rope *rope)
{
    struct buffer *out = &rope->bytes;
    if (item->block == BLOCK_CALL) {
        buffer_append_string(out, "{\"type\":\"tool_use\"");
        write_string_member("id", item->call_id, out);
        write_string_member("name", item->call_name, out);
        buffer_append_string(out, ",\"input\":");
        write_input(item, rope);
    } else if (item->block == BLOCK_REASONING) {
        buffer_append_string(out, "{\"type\":\"thinking\",\"thinking\":");
        answer_write_string(item->answer, PART_TEXT, rope);
        buffer_append_string(out, ",\"signature\":");
        answer_write_string(item->answer, PART_SIGNATURE, rope);
    } else {
        buffer_append_string(out, "{\"type\":\"text\",\"text\":");
        answer_write_string(item->answer, PART_TEXT, rope);
    }
    buffer_append_byte(out, '}');
}

static void open_block_event(const struct reply *reply, const char *name, struct buffer *out)
{
    named_event_open(name, out);
    buffer_append_string(out, ",\"index\":");
    json_write_integer(out, state_of(reply)->block_count);
}

/* `opening` is the delta, up to its text. */
static void stream_delta(const struct reply *reply, const char *opening, const char *text,
                         size_t length, struct buffer *out)
{
    open_block_event(reply, "content_block_delta", out);
    buffer_append_string(out, ",\"delta\":");
    buffer_append_string(out, opening);
    json_write_string(out, text, length);
    buffer_append_byte(out, '}');
    named_event_close(out);
}

static void stream_signature(const struct reply *reply, struct answer *answer, struct buffer *out)
{
    open_block_event(reply, "content_block_delta", out);
    buffer_append_string(out, ",\"delta\":{\"type\":\"signature_delta\",\"signature\":");
    answer_write_string(answer, PART_SIGNATURE, reply->output);
    buffer_append_byte(out, '}');
    named_event_close(out);
}

static void open_block(const struct reply *reply, const struct reply_item *item, struct buffer *out)
{
    if (reply->request->stream) {
        open_block_event(reply, "content_block_start", out);
        buffer_append_string(out, ",\"content_block\":");
        write_block(item, reply->output);
        named_event_close(out);
    }
    if (item->block == BLOCK_REASONING)
        answer_add_text(item->answer, PART_SIGNATURE, SIGNATURE_PREFIX, strlen(SIGNATURE_PREFIX));
}

/* Only a call's close tells which of its two spellings is needed. */
static void gather(const struct reply_item *item, size_t length)
{
    answer_add_text(item->answer, PART_TEXT, item->text, length);
    if (item->block == BLOCK_CALL) {
        struct answer_part *input = &item->answer->parts[PART_INPUT];
        buffer_append(&input->recent.bytes, item->text, length);
        input->uncounted_bytes += length;
    }
}

/* Omitted thinking still streams, as empty deltas, so that no client takes it for a stall. */
static void extend_block(const struct reply *reply, const struct reply_item *item,
                         struct buffer *out)
{
    static const char *const openings[] = {
        [BLOCK_TEXT] = "{\"type\":\"text_delta\",\"text\":",
        [BLOCK_REASONING] = "{\"type\":\"thinking_delta\",\"thinking\":",
        [BLOCK_CALL] = "{\"type\":\"input_json_delta\",\"partial_json\":",
    };
    size_t shown = item->length;
    if (item->block == BLOCK_REASONING && state_of(reply)->omits_thinking) {
        answer_add_text(item->answer, PART_SIGNATURE, item->text, item->length);
        shown = 0;
    }
    if (reply->request->stream)
        stream_delta(reply, openings[item->block], item->text, shown, out);
    else
        gather(item, shown);
}

static void close_block(const struct reply *reply, const struct reply_item *item,
                        struct buffer *out)
{
    struct answer *answer = item->answer;
    if (reply->request->stream) {
        if (answer_part_length(&answer->parts[PART_SIGNATURE]) > 0)
            stream_signature(reply, answer, out);
        open_block_event(reply, "content_block_stop", out);
        named_event_close(out);
    } else {
        answer_next_element(answer, PART_CONTENT);
        write_block(item, &answer->parts[PART_CONTENT].recent);
    }
    answer_clear_part(answer, PART_TEXT);
    answer_clear_part(answer, PART_INPUT);
    answer_clear_part(answer, PART_SIGNATURE);
    state_of(reply)->block_count++;
}

/* Here the input's three counts add up to the prompt. */
static void write_usage(const struct usage *usage, struct buffer *out)
{
    buffer_printf(out,
                  ",\"usage\":{\"input_tokens\":%" PRIu64 ",\"cache_read_input_tokens\":%" PRIu64
                  ",\"cache_creation_input_tokens\":0,\"output_tokens\":%" PRIu64
                  ",\"output_tokens_details\":{\"thinking_tokens\":%" PRIu64 "}}",
                  usage->prompt_tokens - usage->cached_tokens, usage->cached_tokens,
                  usage->completion_tokens, usage->reasoning_tokens);
}

/* Leaves the object open for `stop_reason` and `stop_sequence`. */
static void open_message(const struct reply *reply, struct buffer *out)
{
    buffer_printf(out, "{\"id\":\"msg_%s\",\"type\":\"message\",\"role\":\"assistant\"", reply->id);
    write_provenance(reply, out);
    write_usage(&reply->usage, out);
    buffer_append_byte(out, ',');
    answer_write_list(&reply->answers[0], PART_CONTENT, "content", reply->output);
    buffer_append_byte(out, ',');
}

/* It waits for the first token, since it tells how much of the prompt was cached. */
static void start_stream(const struct reply *reply, struct buffer *out)
{
    named_event_open("message_start", out);
    buffer_append_string(out, ",\"message\":");
    open_message(reply, out);
    buffer_append_string(out, "\"stop_reason\":null,\"stop_sequence\":null}");
    named_event_close(out);
    state_of(reply)->has_started = true;
}

void messages_add(struct reply *reply, const struct reply_item *item, struct buffer *out)
{
    if (reply->request->stream && !state_of(reply)->has_started)
        start_stream(reply, out);
    if (item->kind == REPLY_OPEN)
        open_block(reply, item, out);
    else if (item->kind == REPLY_EXTEND)
        extend_block(reply, item, out);
    else if (item->kind == REPLY_CLOSE)
        close_block(reply, item, out);
}

static const char *stop_reason(const struct reply *reply)
{
    const struct answer *answer = &reply->answers[0];
    if (answer->finish == FINISH_LENGTH) {
        bool used_all = reply->usage.completion_tokens >= reply->request->spec.max_tokens;
        return used_all ? "max_tokens" : "model_context_window_exceeded";
    }
    if (answer->stop_string)
        return "stop_sequence";
    return answer->call_count > 0 ? "tool_use" : "end_turn";
}

/* Closes the object. */
static void write_stop(const struct reply *reply, struct buffer *out)
{
    const struct stop_string *string = reply->answers[0].stop_string;
    buffer_printf(out, "\"stop_reason\":\"%s\",\"stop_sequence\":%s", stop_reason(reply),
                  string ? "" : "null");
    if (string)
        json_write_string(out, string->text, string->length);
    buffer_append_byte(out, '}');
}

void messages_end(struct reply *reply, struct buffer *out)
{
    if (!reply->request->stream) {
        open_message(reply, out);
        write_stop(reply, out);
        return;
    }
    named_event_open("message_delta", out);
    buffer_append_string(out, ",\"delta\":{");
    write_stop(reply, out);
    write_usage(&reply->usage, out);
    if (reply->fingerprint_changes > 0)
        write_provenance(reply, out);
    named_event_close(out);
    named_event_open("message_stop", out);
    named_event_close(out);
}

static const char *error_type(unsigned status)
{
    switch (status) {
    case 401:
        return "authentication_error";
    case 403:
        return "permission_error";
    case 404:
        return "not_found_error";
    case 429:
        return "rate_limit_error";
    case 503:
        return "overloaded_error";
    default:
        return status < 500 ? "invalid_request_error" : "api_error";
    }
}

void messages_fail(const struct api_error *failure, struct reply *stream, struct buffer *out)
{
    if (stream)
        named_event_open("error", out);
    else
        buffer_append_string(out, "{\"type\":\"error\"");
    buffer_printf(out, ",\"error\":{\"type\":\"%s\"", error_type(api_error_status(failure)));
    write_string_member("message", failure->error.message, out);
    buffer_append_byte(out, '}');
    if (stream)
        named_event_close(out);
    else
        buffer_append_byte(out, '}');
}

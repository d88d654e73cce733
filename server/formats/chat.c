/* Each of its choices is a message, or a delta of one. */
#include "server/formats/chat.h"

#include <string.h>

#include "server/api/readers/conversation.h"
#include "server/api/readers/draft_fields.h"
#include "server/api/readers/sampling_fields.h"
#include "server/formats/envelope.h"
#include "server/formats/ranked_logprobs.h"
#include "server/formats/spelling.h"

enum part {
    PART_TEXT,
    PART_REASONING,
    PART_TOOL_CALLS,
    PART_TOKEN_IDS,
    PART_LOGPROBS,
    PART_PROMPT_LOGPROBS,
    PART_COUNT,
};
_Static_assert((int)PART_COUNT <= ANSWER_EXPERTS, "an answer has room for them");

static bool read_logprobs(struct sampling_params *params, const struct fields *fields)
{
    bool wanted = field_boolean(fields, "logprobs", false);
    int32_t alternatives = (int32_t)field_integer(fields, "top_logprobs", 0, 0, MAX_TOP_LOGPROBS);
    if (!fields_ok(fields))
        return false;
    if (alternatives > 0 && !wanted)
        return api_error_invalid(fields->failure, "top_logprobs",
                                 "top_logprobs needs logprobs to be true");
    params->top_logprobs = wanted ? alternatives : NO_LOGPROBS;
    return true;
}

static bool read_request(struct generation_request *request, const struct served_model *model,
                         const struct fields *fields)
{
    struct envelope *envelope = request->format_state;
    if (!common_fields_read(request, model, fields, &envelope->options))
        return false;
    if (field_boolean(fields, "echo", false))
        return api_error_set(fields->failure, ERROR_UNSUPPORTED, "echo",
                             "echo is not supported in chats");
    request->reply_has_prompt_text = field_boolean(fields, "return_prompt_text", false);
    request->reply_rules.whole_calls = !model->config->stream_tool_arguments;
    const char *limit =
        field_value(fields, "max_completion_tokens") ? "max_completion_tokens" : "max_tokens";
    return sampling_fields_read_lengths(&request->spec, fields, limit, INT32_MAX, 1) &&
           read_logprobs(&request->spec.sampling, fields) &&
           draft_fields_read_prediction(request, model, fields) &&
           conversation_read(request, model, fields);
}

/* `opening` is where the object's members begin. */
static void separate(struct buffer *out, size_t opening)
{
    if (out->length > opening)
        buffer_append_byte(out, ',');
}

static void write_text(const char *key, struct answer *answer, enum part part, size_t opening,
                       struct rope *out)
{
    separate(&out->bytes, opening);
    buffer_append_string(&out->bytes, key);
    answer_write_string(answer, part, out);
}

static bool has_part(const struct answer *answer, enum part part)
{
    return answer_part_length(&answer->parts[part]) > 0;
}

/* The last call is left open, for more arguments, until it is followed or written. */
static void close_last_call(struct answer *answer)
{
    if (has_part(answer, PART_TOOL_CALLS))
        buffer_append_string(&answer->parts[PART_TOOL_CALLS].recent.bytes, "\"}}");
}

static void write_message(struct answer *answer, bool whole, struct rope *out)
{
    bool has_calls = has_part(answer, PART_TOOL_CALLS);

    buffer_append_string(&out->bytes, whole ? ",\"message\":{" : ",\"delta\":{");
    size_t opening = out->bytes.length;
    if (whole)
        buffer_append_string(&out->bytes, "\"role\":\"assistant\",\"refusal\":null");
    if (has_part(answer, PART_REASONING)) {
        write_text("\"reasoning\":", answer, PART_REASONING, opening, out);
        write_text("\"reasoning_content\":", answer, PART_REASONING, opening, out);
    }
    if (has_part(answer, PART_TEXT) || (whole && !has_calls))
        write_text("\"content\":", answer, PART_TEXT, opening, out);
    else if (whole)
        buffer_append_string(&out->bytes, ",\"content\":null");
    if (has_calls) {
        separate(&out->bytes, opening);
        close_last_call(answer);
        answer_write_list(answer, PART_TOOL_CALLS, "tool_calls", out);
    }
    buffer_append_byte(&out->bytes, '}');
}

static void write_choice(const struct reply *reply, struct answer *answer, struct buffer *out)
{
    buffer_append_string(out, "{\"index\":");
    json_write_integer(out, answer->index);
    write_message(answer, !reply->request->stream, reply->output);
    spell_logprobs(reply, answer, PART_LOGPROBS, out);
    bool called = answer->finish == FINISH_STOP && answer->call_count > 0;
    buffer_append_string(out, ",\"finish_reason\":");
    buffer_append_string(out, called ? "\"tool_calls\"" : spell_finish(answer->finish));
    spell_ending(reply, answer, out);
    spell_token_ids(reply, answer, PART_TOKEN_IDS, out);
    buffer_append_byte(out, '}');
    answer_clear(answer, PART_COUNT);
}

static void write_role(const struct reply *reply, struct answer *answer, struct buffer *out)
{
    (void)reply;
    buffer_printf(out,
                  "{\"index\":%u,\"delta\":{\"role\":\"assistant\",\"content\":\"\"},"
                  "\"logprobs\":null,\"finish_reason\":null}",
                  answer->index);
}

static void write_prompt(const struct reply *reply, struct buffer *out)
{
    if (reply->request->reply_has_prompt_text) {
        buffer_append_string(out, ",\"prompt_text\":\"");
        rope_append_shared(reply->output, reply->request->prompts[0].spelt_echo);
        buffer_append_byte(out, '"');
    }
    spell_prompt_ids(reply, 0, out);
    spell_prompt_logprobs(reply, &reply->answers[0], PART_PROMPT_LOGPROBS, out);
}

static bool begin(struct reply *reply, struct buffer *out)
{
    static const struct envelope_style style = {
        .id_prefix = "chatcmpl-",
        .object = "chat.completion",
        .chunk_object = "chat.completion.chunk",
        .list_name = "choices",
        .write = write_choice,
        .write_prompt = write_prompt,
    };
    (void)out;
    return envelope_begin(reply, &style);
}

static void open_call(const struct reply *reply, const struct reply_item *call)
{
    close_last_call(call->answer);
    struct buffer *out = answer_next_element(call->answer, PART_TOOL_CALLS);
    buffer_append_byte(out, '{');
    if (reply->request->stream)
        buffer_printf(out, "\"index\":%u,", call->call_index);
    buffer_append_string(out, "\"id\":");
    json_write_string(out, call->call_id, strlen(call->call_id));
    buffer_append_string(out, ",\"type\":\"function\",\"function\":{\"name\":");
    json_write_string(out, call->call_name, strlen(call->call_name));
    buffer_append_string(out, ",\"arguments\":\"");
}

/* A chunk has one entry for a call, since OpenAI's SDK does not join two within its first. */
static void extend_call(const struct reply_item *call)
{
    struct buffer *out = &call->answer->parts[PART_TOOL_CALLS].recent.bytes;
    if (!has_part(call->answer, PART_TOOL_CALLS))
        buffer_printf(out, "{\"index\":%u,\"function\":{\"arguments\":\"", call->call_index);
    json_write_escaped(out, call->text, call->length);
}

/* Leaves the object open. */
static void write_token_entry(const struct reply *reply, int32_t token, float logprob,
                              struct buffer *out)
{
    buffer_append_string(out, "{\"token\":");
    spell_token(reply, token, out);
    buffer_append_string(out, ",\"logprob\":");
    spell_logprob(logprob, out);
    buffer_append_string(out, ",\"bytes\":[");
    struct token_bytes bytes = tokenizer_token_bytes(reply->model->tokenizer, token);
    for (size_t i = 0; i < bytes.length; i++) {
        if (i > 0)
            buffer_append_byte(out, ',');
        json_write_integer(out, (uint8_t)bytes.data[i]);
    }
    buffer_append_byte(out, ']');
}

static void add_logprobs(const struct reply *reply, const struct reply_item *token)
{
    const struct output_result *result = token->logprobs;
    struct buffer *out = answer_next_element(token->answer, PART_LOGPROBS);
    write_token_entry(reply, token->token, result->logprob, out);
    buffer_append_string(out, ",\"top_logprobs\":[");
    for (uint32_t i = 0; i < result->top_count; i++) {
        if (i > 0)
            buffer_append_byte(out, ',');
        write_token_entry(reply, result->top[i].token, result->top[i].logprob, out);
        buffer_append_byte(out, '}');
    }
    buffer_append_string(out, "]}");
}

/* Every token gets a chunk, even one without text yet: clients time tokens by them. */
static void add_token(const struct reply *reply, const struct reply_item *token, struct buffer *out)
{
    gather_token_id(reply, token, PART_TOKEN_IDS);
    if (token->logprobs)
        add_logprobs(reply, token);
    if (!reply->request->stream)
        return;
    if (!token->answer->written)
        envelope_write_chunk(reply, write_role, token->answer, out);
    envelope_write_chunk(reply, write_choice, token->answer, out);
}

static void add(struct reply *reply, const struct reply_item *item, struct buffer *out)
{
    enum part part = item->block == BLOCK_REASONING ? PART_REASONING : PART_TEXT;
    if (item->kind == REPLY_OPEN && item->block == BLOCK_CALL)
        open_call(reply, item);
    else if (item->kind == REPLY_EXTEND && item->block == BLOCK_CALL)
        extend_call(item);
    else if (item->kind == REPLY_EXTEND)
        answer_add_text(item->answer, part, item->text, item->length);
    else if (item->kind == REPLY_TOKEN)
        add_token(reply, item, out);
    else if (item->kind == REPLY_SCORE)
        gather_prompt_logprobs(reply, item, PART_PROMPT_LOGPROBS);
}

const struct wire_format chat_format = {
    .read = read_request,
    .state_size = sizeof(struct envelope),
    .release = envelope_release,
    .begin = begin,
    .add = add,
    .end = envelope_end,
    .fail = envelope_fail,
    .ignores_fields = true,
    .spells_abort = true,
    .stream_type = ENVELOPE_STREAM_TYPE,
    .heartbeat = ENVELOPE_HEARTBEAT,
};

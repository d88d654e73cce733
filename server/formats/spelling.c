#include "server/formats/spelling.h"

#include <float.h>
#include <math.h>

#include "base/utf8.h"
#include "server/api/reply/routed_experts.h"
#include "server/formats/envelope.h"

/* A part of a character is spelt as OpenAI does, so that different tokens stay different. */
void spell_token(const struct reply *reply, int32_t token, struct buffer *out)
{
    struct token_bytes bytes = tokenizer_token_bytes(reply->model->tokenizer, token);
    if (envelope_options(reply)->tokens_as_ids || bytes.length == 0) {
        buffer_printf(out, "\"token_id:%d\"", token);
    } else if (utf8_is_valid(bytes.data, bytes.length)) {
        json_write_string(out, bytes.data, bytes.length);
    } else {
        buffer_append_string(out, "\"bytes:");
        for (size_t i = 0; i < bytes.length; i++)
            buffer_printf(out, "\\\\x%02x", (uint8_t)bytes.data[i]);
        buffer_append_byte(out, '"');
    }
}

/* Nine digits give back any float. */
void spell_logprob(float logprob, struct buffer *out)
{
    if (logprob == 0)
        buffer_append_string(out, "0.0");
    else
        buffer_printf(out, "%.9g", fmaxf(logprob, -FLT_MAX));
}

void spell_logprobs(const struct reply *reply, struct answer *answer, size_t part,
                    struct buffer *out)
{
    if (reply->request->spec.sampling.top_logprobs == NO_LOGPROBS) {
        buffer_append_string(out, ",\"logprobs\":null");
        return;
    }
    buffer_append_string(out, ",\"logprobs\":{");
    answer_write_list(answer, part, "content", reply->output);
    buffer_append_byte(out, '}');
}

const char *spell_finish(enum finish_reason reason)
{
    static const char *const values[] = {
        [FINISH_NONE] = "null",
        [FINISH_STOP] = "\"stop\"",
        [FINISH_LENGTH] = "\"length\"",
        [FINISH_ABORT] = "\"abort\"",
        [FINISH_REPETITION] = "\"repetition\"",
    };
    return values[reason];
}

/* As in vLLM, the tokenizer's own EOS is no reason, unless it was to be ignored. */
static bool names_stop_token(const struct reply *reply, int32_t token)
{
    return token != NO_TOKEN && (reply->request->spec.ignore_eos ||
                                 token != tokenizer_named_id(reply->model->tokenizer, "eos_token"));
}

static void spell_spans(const struct reply *reply, const struct answer *answer, struct buffer *out)
{
    buffer_append_string(out, ",\"weight_versions\":[");
    for (size_t i = 0; i < answer->span_count; i++) {
        const struct weights_span *span = &answer->spans[i];
        buffer_printf(out, "%s{\"version\":\"%s\",\"start\":%u,\"end\":%u}", i > 0 ? "," : "",
                      reply_fingerprint(reply, span->weights).text, i > 0 ? span[-1].end : 0,
                      span->end);
    }
    buffer_append_byte(out, ']');
}

/* Null for an answer that ended before its prompt was computed. */
static void spell_experts(const struct reply *reply, struct answer *answer, struct buffer *out)
{
    const struct expert_layout *layout = &reply->model->description->experts;
    uint32_t first_row = reply->request->spec.first_exported;
    buffer_append_string(out, ",\"routed_experts\":");
    if (!answer->experts.is_whole)
        buffer_append_string(out, "null");
    else if (reply->model->config->routed_experts_format == CONFIG_EXPERTS_PRIME_RL)
        routed_experts_write_object(answer, layout, first_row, reply->output);
    else
        routed_experts_write_file(answer, layout, reply->output);
}

void spell_ending(const struct reply *reply, struct answer *answer, struct buffer *out)
{
    if (answer->finish == FINISH_NONE)
        return;
    buffer_append_string(out, ",\"stop_reason\":");
    if (answer->stop_string)
        json_write_string(out, answer->stop_string->text, answer->stop_string->length);
    else if (answer->finish == FINISH_REPETITION)
        buffer_append_string(out, "\"repetition_detected\"");
    else if (names_stop_token(reply, answer->stop_token))
        json_write_integer(out, answer->stop_token);
    else
        buffer_append_string(out, "null");
    if (reply->model->config->enable_admin_routes)
        spell_spans(reply, answer, out);
    if (reply->request->spec.wants_exports)
        spell_experts(reply, answer, out);
}

void gather_token_id(const struct reply *reply, const struct reply_item *token, size_t part)
{
    if (envelope_options(reply)->return_token_ids && token->token != NO_TOKEN)
        json_write_integer(answer_next_element(token->answer, part), token->token);
}

void spell_prompt_ids(const struct reply *reply, size_t prompt, struct buffer *out)
{
    if (!envelope_options(reply)->return_token_ids)
        return;
    buffer_append_string(out, ",\"prompt_token_ids\":");
    rope_append_shared(reply->output, reply->request->prompts[prompt].spelt_ids);
}

void spell_token_ids(const struct reply *reply, struct answer *answer, size_t part,
                     struct buffer *out)
{
    if (!envelope_options(reply)->return_token_ids)
        return;
    if (!answer->written)
        spell_prompt_ids(reply, answer->prompt, out);
    buffer_append_byte(out, ',');
    answer_write_list(answer, part, "token_ids", reply->output);
}

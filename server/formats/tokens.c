#include "server/formats/tokens.h"

#include <string.h>

#include "server/api/readers/draft_fields.h"
#include "server/api/readers/output_format.h"
#include "server/api/readers/sampling_fields.h"
#include "server/formats/envelope.h"
#include "server/formats/ranked_logprobs.h"
#include "server/formats/spelling.h"

enum {
    MAX_ID_BYTES = 256
};

enum part {
    PART_TOKEN_IDS,
    PART_LOGPROBS,
    PART_PROMPT_LOGPROBS,
    PART_COUNT,
};

static const struct refused_field refused_fields[] = {
    {"features", .advice = "there is text alone"},
    {"content_parts", .advice = "there is text alone"},
    {"output_mode", .neutral = "tokens", .advice = "use /v1/completions for text"},
    {"kv_transfer_params", .advice = NULL},
    {"ec_transfer_params", .advice = NULL},
    {"sampling_params.logprob_token_ids", .advice = NULL},
    {"sampling_params.prompt_logprob_token_ids", .advice = NULL},
    {"sampling_params.prompt_logprob_start", .advice = NULL},
    {"sampling_params.thinking_token_budget", .advice = "use /v1/chat/completions"},
    {"sampling_params.trace_decode_token_ids", .advice = NULL},
};

static bool read_sampling(struct generation_request *request, const struct served_model *model,
                          const struct fields *fields, struct reply_options *options)
{
    struct request_spec *spec = &request->spec;
    request->has_neutral_defaults = true;
    if (!sampling_fields_read(request, model, "stop", fields) ||
        !sampling_fields_read_repetition(&spec->repetition, fields) ||
        !common_fields_check_unsupported(request, fields) ||
        !ignored_field_refuse(fields, IGNORED_VLLM_XARGS, "extra_args") ||
        !common_fields_read_experts(request, model, fields) ||
        !common_fields_read_prompt_logprobs(request, fields, options))
        return false;
    spec->sampling.top_logprobs = common_fields_count_logprobs(fields, "logprobs");
    return sampling_fields_read_lengths(spec, fields, "max_tokens", INT32_MAX,
                                        spec->score_prompt ? 0 : 1) &&
           output_format_compile(model, fields, NULL, &request->grammar);
}

static bool read_id(struct generation_request *request, const struct fields *fields)
{
    const json_t *id = field_of_type(fields, "request_id", JSON_STRING);
    if (!id)
        return fields_ok(fields);
    size_t length = json_string_length(id);
    if (length > MAX_ID_BYTES || strlen(json_string_value(id)) < length)
        return api_error_invalid(fields->failure, "request_id",
                                 "request_id may have %d bytes, and no NUL", MAX_ID_BYTES);
    buffer_append(&request->own_id, json_string_value(id), length);
    return buffer_check(&request->own_id, &fields->failure->error);
}

static bool read_prompt(struct generation_request *request, const struct served_model *model,
                        const struct fields *fields)
{
    const json_t *ids = field_of_type(fields, "token_ids", JSON_ARRAY);
    return fields_ok(fields) &&
           generation_request_add_prompts(request, model, 1, fields->failure) &&
           field_token_ids(fields, "token_ids", ids, model->vocabulary,
                           &request->prompts[0].tokens) &&
           generation_request_fit_prompt(request, model, &request->prompts[0], "token_ids",
                                         fields->failure);
}

static bool read_request(struct generation_request *request, const struct served_model *model,
                         const struct fields *fields)
{
    struct envelope *envelope = request->format_state;
    struct fields sampling = {field_of_type(fields, "sampling_params", JSON_OBJECT),
                              fields->failure};
    if (fields_ok(fields) && !sampling.body)
        return api_error_invalid(fields->failure, "sampling_params", "sampling_params is missing");
    return fields_refuse(fields, refused_fields, COUNT_OF(refused_fields)) &&
           read_sampling(request, model, &sampling, &envelope->options) &&
           draft_fields_read_ids(request, model, fields) &&
           draft_fields_read_ids(request, model, &sampling) &&
           common_fields_read_reply_options(request, fields, &envelope->options) &&
           generation_request_read_handling(request, model, fields) && read_id(request, fields) &&
           read_prompt(request, model, fields);
}

static void write_choice(const struct reply *reply, struct answer *answer, struct buffer *out)
{
    buffer_printf(out, "{\"index\":%u,", answer->index);
    answer_write_list(answer, PART_TOKEN_IDS, "token_ids", reply->output);
    spell_logprobs(reply, answer, PART_LOGPROBS, out);
    buffer_append_string(out, ",\"finish_reason\":");
    buffer_append_string(out, spell_finish(answer->finish));
    spell_ending(reply, answer, out);
    buffer_append_byte(out, '}');
    answer_clear(answer, PART_COUNT);
}

static void write_prompt(const struct reply *reply, struct buffer *out)
{
    spell_prompt_ids(reply, 0, out);
    spell_prompt_logprobs(reply, &reply->answers[0], PART_PROMPT_LOGPROBS, out);
}

static bool begin(struct reply *reply, struct buffer *out)
{
    static const struct envelope_style style = {
        .id_prefix = "generate-tokens-",
        .object = "tokens",
        .chunk_object = "tokens.chunk",
        .list_name = "choices",
        .write = write_choice,
        .write_prompt = write_prompt,
        .has_request_id = true,
    };
    (void)out;
    return envelope_begin(reply, &style);
}

static void add_token(const struct reply *reply, const struct reply_item *token, struct buffer *out)
{
    if (token->token != NO_TOKEN)
        json_write_integer(answer_next_element(token->answer, PART_TOKEN_IDS), token->token);
    if (token->logprobs)
        gather_ranked_token(token, PART_LOGPROBS);
    if (reply->request->stream)
        envelope_write_chunk(reply, write_choice, token->answer, out);
}

static void add(struct reply *reply, const struct reply_item *item, struct buffer *out)
{
    if (item->kind == REPLY_TOKEN)
        add_token(reply, item, out);
    else if (item->kind == REPLY_SCORE)
        gather_prompt_logprobs(reply, item, PART_PROMPT_LOGPROBS);
}

const struct wire_format tokens_format = {
    .read = read_request,
    .state_size = sizeof(struct envelope),
    .release = envelope_release,
    .begin = begin,
    .add = add,
    .end = envelope_end,
    .fail = envelope_fail,
    .spells_abort = true,
    .stream_type = ENVELOPE_STREAM_TYPE,
    .heartbeat = ENVELOPE_HEARTBEAT,
};

#include "server/formats/common_fields.h"

#include "base/arithmetic.h"
#include "server/api/readers/draft_fields.h"
#include "server/api/readers/sampling_fields.h"

/* Fields of OpenAI's or vLLM's that would change the reply, and that we cannot honour. */
static const struct refused_field unsupported_fields[] = {
    {.name = "audio"},
    {.name = "chat_template"},
    {.name = "documents"},
    {.name = "function_call"},
    {.name = "functions"},
    {.name = "guided_grammar"},
    {.name = "logits_processors"},
    {.name = "prompt_embeds"},
    {.name = "structural_tag"},
    {.name = "suffix"},
    {.name = "use_beam_search"},
    {.name = "web_search_options"},
};

static bool refuse(const struct fields *fields, const char *name)
{
    return api_error_set(fields->failure, ERROR_UNSUPPORTED, name, "%s is not supported", name);
}

static bool ignore_or_refuse(struct generation_request *request, const struct fields *fields)
{
    for (enum ignored_field field = 0; field < IGNORED_FIELD_COUNT; field++) {
        const struct ignored_field_rule *rule = &ignored_field_rules[field];
        if (request->format->ignores_fields)
            request->ignores[field] = rule->applies(fields, rule->name);
        else if (!ignored_field_refuse(fields, field, rule->name))
            return false;
    }
    return true;
}

bool common_fields_check_unsupported(struct generation_request *request,
                                     const struct fields *fields)
{
    if (!fields_refuse(fields, unsupported_fields, COUNT_OF(unsupported_fields)) ||
        !ignore_or_refuse(request, fields))
        return false;
    if (field_integer(fields, "best_of", 1, 1, INT32_MAX) > request->spec.choice_count)
        return refuse(fields, "best_of");
    const json_t *modalities = field_of_type(fields, "modalities", JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(modalities); i++) {
        if (!json_string_is(json_array_get(modalities, i), "text"))
            return refuse(fields, "modalities");
    }
    return fields_ok(fields);
}

int32_t common_fields_count_logprobs(const struct fields *fields, const char *name)
{
    if (json_is_false(field_value(fields, name)))
        return NO_LOGPROBS;
    return (int32_t)field_integer(fields, name, NO_LOGPROBS, 0, MAX_TOP_LOGPROBS);
}

bool common_fields_read_prompt_logprobs(struct generation_request *request,
                                        const struct fields *fields, struct reply_options *options)
{
    options->prompt_logprobs = common_fields_count_logprobs(fields, "prompt_logprobs");
    request->spec.score_prompt = options->prompt_logprobs != NO_LOGPROBS;
    request->spec.score_alternatives = (uint32_t)MAX(options->prompt_logprobs, 0);
    return fields_ok(fields);
}

bool common_fields_read_experts(struct generation_request *request,
                                const struct served_model *model, const struct fields *fields)
{
    request->spec.wants_exports = model->config->enable_return_routed_experts;
    request->spec.first_exported =
        (uint32_t)field_integer(fields, "routed_experts_prompt_start", 0, 0, UINT32_MAX);
    return fields_ok(fields);
}

bool common_fields_read_reply_options(struct generation_request *request,
                                      const struct fields *fields, struct reply_options *options)
{
    request->stream = field_boolean(fields, "stream", false);
    options->include_usage = field_boolean(fields, "stream_options.include_usage", false);
    options->continuous_usage =
        field_boolean(fields, "stream_options.continuous_usage_stats", false);
    options->return_token_ids = field_boolean(fields, "return_token_ids", false);
    options->tokens_as_ids = field_boolean(fields, "return_tokens_as_token_ids", false);
    request->reply_has_prompt_tokens = options->return_token_ids;
    return fields_ok(fields);
}

bool common_fields_read_drawing(struct generation_request *request,
                                const struct served_model *model, const char *stop_name,
                                const struct fields *fields)
{
    return sampling_fields_read(request, model, stop_name, fields) &&
           common_fields_check_unsupported(request, fields) &&
           generation_request_read_handling(request, model, fields);
}

bool common_fields_read(struct generation_request *request, const struct served_model *model,
                        const struct fields *fields, struct reply_options *options)
{
    return common_fields_read_drawing(request, model, "stop", fields) &&
           (request->ignores[IGNORED_REPETITION_DETECTION] ||
            sampling_fields_read_repetition(&request->spec.repetition, fields)) &&
           draft_fields_read_ids(request, model, fields) &&
           common_fields_read_experts(request, model, fields) &&
           common_fields_read_reply_options(request, fields, options) &&
           common_fields_read_prompt_logprobs(request, fields, options);
}

/* Reads the body of POST /v1/chat/completions. */
#include "server/api/chat_fields.h"
#include "server/api/generation_request.h"
#include "server/api/output_format.h"
#include "server/api/sampling_fields.h"
#include "server/formats/choice.h"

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

static bool read_tools(struct reply_rules *rules, const struct fields *fields)
{
    const json_t *tools = field_of_type(fields, "tools", JSON_ARRAY);
    const json_t *choice = field_value(fields, "tool_choice");
    bool parallel = field_boolean(fields, "parallel_tool_calls", true);
    if (!fields_ok(fields))
        return false;
    struct error *err = &fields->failure->error;
    if (reply_rules_read_tools(rules, tools, choice, parallel, err))
        return true;
    /* A second try without the choice shows which of the two fields is at fault. */
    bool tools_are_sound = reply_rules_read_tools(rules, tools, NULL, parallel, &(struct error){0});
    return api_error_blame(fields->failure, tools_are_sound ? "tool_choice" : "tools");
}

static bool read_prompt(struct generation_request *request, const struct served_model *model,
                        const struct fields *fields)
{
    if (!generation_request_add_prompts(request, model, 1, fields->failure))
        return false;
    struct chat_prompt chat = {0};
    bool rendered = chat_fields_render(model, fields, &chat);
    request->prompts[0].tokens = chat.tokens;
    request->reply_rules.thinking = chat.thinking;
    return rendered && generation_request_check_prompt(model, &request->prompts[0], "messages",
                                                       fields->failure);
}

bool chat_request_read(struct generation_request *request, const struct served_model *model,
                       const struct fields *fields)
{
    struct request_spec *spec = &request->spec;
    request->shape = &chat_shape;
    request->reply_rules.format = model->reply_format;
    spec->kept_tokens = model->reply_format.marker_tokens;
    spec->kept_token_count = model->reply_format.marker_token_count;
    if (field_boolean(fields, "echo", false))
        return api_error_set(fields->failure, ERROR_UNSUPPORTED, "echo",
                             "echo is not supported in chats");
    const char *limit =
        field_value(fields, "max_completion_tokens") ? "max_completion_tokens" : "max_tokens";
    return sampling_fields_read_lengths(spec, fields, limit, INT32_MAX, 1) &&
           read_logprobs(&spec->sampling, fields) && read_tools(&request->reply_rules, fields) &&
           read_prompt(request, model, fields) &&
           output_format_compile(model, fields, &request->reply_rules, &request->grammar);
}

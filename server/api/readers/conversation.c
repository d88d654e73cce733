#include "server/api/readers/conversation.h"

#include "server/api/readers/chat_fields.h"
#include "server/api/readers/output_format.h"
#include "server/api/readers/reasoning_fields.h"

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
    if (request->reply_has_prompt_text)
        chat.text = &request->prompts[0].echo;
    bool rendered =
        chat_fields_render(model, fields, generation_request_enough_tokens(request, model), &chat);
    request->prompts[0].tokens = chat.tokens;
    request->reply_rules.thinking = chat.thinking;
    return rendered && generation_request_fit_prompt(request, model, &request->prompts[0],
                                                     "messages", fields->failure);
}

/* Some models' files do not list the token that follows their calls among those that end a reply.
 */
static bool stop_at_turn_end(struct generation_request *request, const struct served_model *model,
                             struct error *err)
{
    int32_t token = model->reply_format.turn_end_id;
    if (token == NO_TOKEN || (uint32_t)token >= model->vocabulary || request->spec.ignore_eos)
        return true;
    if (!token_list_append(&request->stop_tokens, token, err))
        return false;
    request->spec.stop_tokens = request->stop_tokens.ids;
    request->spec.stop_token_count = request->stop_tokens.count;
    return true;
}

bool conversation_read(struct generation_request *request, const struct served_model *model,
                       const struct fields *fields)
{
    request->is_chat = true;
    request->reply_rules.format = model->reply_format;
    request->spec.kept_tokens = model->reply_format.marker_tokens;
    request->spec.kept_token_count = model->reply_format.marker_token_count;
    return read_tools(&request->reply_rules, fields) && read_prompt(request, model, fields) &&
           reasoning_fields_read(request, model, fields) &&
           stop_at_turn_end(request, model, &fields->failure->error) &&
           output_format_compile(model, fields, &request->reply_rules, &request->grammar);
}

#include "server/api/readers/chat_fields.h"

bool chat_fields_render(const struct served_model *model, const struct fields *fields,
                        size_t enough_tokens, struct chat_prompt *prompt)
{
    bool continues = field_boolean(fields, "continue_final_message", false);
    struct chat chat = {
        .messages = field_of_type(fields, "messages", JSON_ARRAY),
        .tools = field_of_type(fields, "tools", JSON_ARRAY),
        .variables = field_of_type(fields, "chat_template_kwargs", JSON_OBJECT),
        .reasoning_effort = field_of_type(fields, "reasoning_effort", JSON_STRING),
        .default_variables = model->template_variables,
        .add_generation_prompt = field_boolean(fields, "add_generation_prompt", !continues),
        .continue_final_message = continues,
        .add_special_tokens = field_boolean(fields, "add_special_tokens", false),
        .enough_tokens = enough_tokens,
    };
    if (!fields_ok(fields))
        return false;
    if (model->vectors)
        return api_error_invalid(fields->failure, "messages", "%s", SERVED_MODEL_HAS_NO_TEXT);
    if (!model->template)
        return api_error_set(fields->failure, ERROR_UNSUPPORTED, "messages",
                             "this server has no chat template for its model; use "
                             "/v1/completions, or start it with --chat-template");
    return chat_template_apply(model->template, &chat, prompt, &fields->failure->error) ||
           api_error_blame(fields->failure, "messages");
}

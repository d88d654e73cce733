#include "server/api/readers/draft_fields.h"

#include "base/arithmetic.h"

/* No reply reaches what lies beyond the context. */
static void hand_to_spec(struct generation_request *request, const struct served_model *model)
{
    request->spec.expected_tokens = request->expected_tokens.ids;
    request->spec.expected_token_count = MIN(request->expected_tokens.count, model->max_context);
}

bool draft_fields_read_ids(struct generation_request *request, const struct served_model *model,
                           const struct fields *fields)
{
    static const char name[] = "draft_token_ids";
    const json_t *ids = field_if_used(fields, name, JSON_ARRAY);
    if (!ids)
        return fields_ok(fields);
    token_list_release(&request->expected_tokens);
    if (!field_token_ids(fields, name, ids, model->vocabulary, &request->expected_tokens))
        return false;
    hand_to_spec(request, model);
    return true;
}

static void append_text(struct buffer *text, const json_t *string)
{
    if (json_is_string(string))
        buffer_append(text, json_string_value(string), json_string_length(string));
}

bool draft_fields_read_prediction(struct generation_request *request,
                                  const struct served_model *model, const struct fields *fields)
{
    const json_t *content = json_member(field_value(fields, "prediction"), "content");
    struct token_list *tokens = &request->expected_tokens;
    if (!content || tokens->count > 0)
        return fields_ok(fields);

    SCOPED_BUFFER text = {0};
    append_text(&text, content);
    for (size_t i = 0; i < json_array_size(content); i++)
        append_text(&text, json_member(json_array_get(content, i), "text"));
    struct encode_options options = {.enough_tokens = model->max_context};
    struct error *err = &fields->failure->error;
    if (!buffer_check(&text, err) || !tokenizer_encode(model->tokenizer, buffer_string(&text),
                                                       text.length, &options, tokens, err))
        return api_error_blame(fields->failure, "prediction");

    size_t known = 0; /* A tokenizer may have tokens that its model lacks. */
    while (known < tokens->count && (uint32_t)tokens->ids[known] < model->vocabulary)
        known++;
    tokens->count = known;
    hand_to_spec(request, model);
    return true;
}

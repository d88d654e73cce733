/* The fields that completions and chats share. */
#include "server/api/generation_request.h"

#include <inttypes.h>

#include "base/arithmetic.h"
#include "base/utf8.h"
#include "server/api/body.h"
#include "server/api/sampling_fields.h"

enum {
    MAX_SALT_CHARACTERS = 1024
};

/* Fields of OpenAI's or vLLM's that would change the reply, and that we cannot honour. */
static const char *const unsupported_fields[] = {
    "allowed_token_ids",
    "audio",
    "bad_words",
    "chat_template",
    "documents",
    "function_call",
    "functions",
    "guided_choice",
    "guided_grammar",
    "guided_json",
    "guided_regex",
    "logits_processors",
    "priority",
    "prompt_embeds",
    "prompt_logprobs",
    "structural_tag",
    "suffix",
    "use_beam_search",
    "web_search_options",
    "truncate_prompt_tokens",
};

static bool is_neutral(const json_t *value)
{
    return json_is_false(value) || json_string_is(value, "") || json_string_is(value, "none") ||
           (json_is_number(value) && json_number_value(value) == 0) ||
           (json_is_array(value) && json_array_size(value) == 0);
}

static bool refuse(const struct fields *fields, const char *name)
{
    return api_error_set(fields->failure, ERROR_UNSUPPORTED, name, "%s is not supported", name);
}

static bool refuse_unsupported(const struct generation_request *request,
                               const struct fields *fields)
{
    for (size_t i = 0; i < COUNT_OF(unsupported_fields); i++) {
        const json_t *value = field_value(fields, unsupported_fields[i]);
        if (value && !is_neutral(value))
            return refuse(fields, unsupported_fields[i]);
    }
    if (field_integer(fields, "best_of", 1, 1, INT32_MAX) > request->spec.choice_count)
        return refuse(fields, "best_of");
    const json_t *modalities = field_of_type(fields, "modalities", JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(modalities); i++) {
        if (!json_string_is(json_array_get(modalities, i), "text"))
            return refuse(fields, "modalities");
    }
    return fields_ok(fields);
}

static bool read_salt(struct generation_request *request, const struct fields *fields)
{
    const char *name = field_value(fields, "cache_salt") ? "cache_salt" : "prompt_cache_key";
    const json_t *salt = field_of_type(fields, name, JSON_STRING);
    if (!salt)
        return fields_ok(fields);
    size_t characters = utf8_count(json_string_value(salt), json_string_length(salt));
    if (characters < 1 || characters > MAX_SALT_CHARACTERS)
        return api_error_invalid(fields->failure, name, "%s must have 1 to %d characters, not %zu",
                                 name, MAX_SALT_CHARACTERS, characters);
    buffer_append(&request->salt, json_string_value(salt), json_string_length(salt));
    return buffer_check(&request->salt, &fields->failure->error);
}

static bool read_reply_options(struct generation_request *request, const struct fields *fields)
{
    request->stream = field_boolean(fields, "stream", false);
    request->include_usage = field_boolean(fields, "stream_options.include_usage", false);
    request->continuous_usage =
        field_boolean(fields, "stream_options.continuous_usage_stats", false);
    request->return_token_ids = field_boolean(fields, "return_token_ids", false);
    request->tokens_as_ids = field_boolean(fields, "return_tokens_as_token_ids", false);
    return fields_ok(fields);
}

struct request_spec generation_request_spec(const struct generation_request *request, size_t index)
{
    const struct prompt *prompt = &request->prompts[index];
    struct request_spec spec = request->spec;
    spec.prompt = prompt->tokens.ids;
    spec.prompt_count = prompt->tokens.count;
    spec.grammar = request->grammar;
    spec.caller_bytes = prompt->echo.length;
    if (generation_request_repeats_tokens(request))
        spec.caller_bytes += spec.prompt_count * sizeof *spec.prompt;
    /* The prompts share one grammar, so it counts once: with the one that waits longest. */
    if (request->grammar && index == request->prompt_count - 1)
        spec.caller_bytes += grammar_memory_bytes(request->grammar);
    return spec;
}

/* The prompts are queued together. A 503 would have the client try again in vain. */
static bool check_fits_queue(const struct generation_request *request, uint64_t limit,
                             struct api_error *failure)
{
    size_t bytes = 0;
    for (size_t i = 0; i < request->prompt_count; i++) {
        struct request_spec spec = generation_request_spec(request, i);
        bytes += request_spec_bytes(&spec);
    }
    if (bytes > limit)
        return api_error_set(failure, ERROR_TOO_LARGE, NULL,
                             "this request takes %zu bytes of memory, but --max-queued-bytes is "
                             "%" PRIu64,
                             bytes, limit);
    return true;
}

struct generation_request *generation_request_parse(const struct served_model *model,
                                                    request_reader *read, const char *bytes,
                                                    size_t length, struct api_error *failure)
{
    SCOPED_JSON *body = body_parse(model, bytes, length, failure);
    if (!body)
        return NULL;
    SCOPED(generation_request) *request = calloc(1, sizeof *request);
    if (!request) {
        error_out_of_memory(&failure->error);
        return NULL;
    }
    struct fields fields = {body, failure};
    if (!sampling_fields_read(request, model, &fields) || !refuse_unsupported(request, &fields) ||
        !read_salt(request, &fields) || !read_reply_options(request, &fields) ||
        !read(request, model, &fields) ||
        !check_fits_queue(request, model->config->max_queued_bytes, failure))
        return NULL;
    return MOVE(request);
}

void generation_request_free(struct generation_request *request)
{
    if (!request)
        return;
    for (size_t i = 0; i < request->prompt_count; i++) {
        token_list_release(&request->prompts[i].tokens);
        buffer_release(&request->prompts[i].echo);
    }
    free(request->prompts);
    buffer_release(&request->salt);
    free(request->logit_bias);
    token_list_release(&request->stop_tokens);
    free(request->stop_strings);
    buffer_release(&request->stop_text);
    grammar_free(request->grammar);
    free(request);
}

bool generation_request_add_prompts(struct generation_request *request,
                                    const struct served_model *model, size_t count,
                                    struct api_error *failure)
{
    size_t choices = count * request->spec.choice_count;
    if (choices > model->config->max_choices)
        return api_error_invalid(failure, count > 1 ? "prompt" : "n",
                                 "the prompts times n make %zu choices; the limit is %u "
                                 "(--max-choices)",
                                 choices, model->config->max_choices);
    /* A 503 would have the client try again, and this can never fit. */
    if (count > model->config->max_queued_requests)
        return api_error_invalid(failure, "prompt",
                                 "there are %zu prompts; the limit is %u (--max-queued-requests)",
                                 count, model->config->max_queued_requests);
    request->prompts = calloc(count, sizeof *request->prompts);
    if (!request->prompts)
        return error_out_of_memory(&failure->error);
    request->prompt_count = count;
    return true;
}

bool generation_request_check_prompt(const struct served_model *model, const struct prompt *prompt,
                                     const char *param, struct api_error *failure)
{
    size_t count = prompt->tokens.count;
    if (count == 0)
        return api_error_invalid(failure, param, "%s is empty", param);
    if (count >= model->max_context)
        return api_error_set(failure, ERROR_CONTEXT_LENGTH, param,
                             "this model's maximum context length is %u tokens, but the prompt has "
                             "%zu, which leaves no room for a reply",
                             model->max_context, count);
    return true;
}

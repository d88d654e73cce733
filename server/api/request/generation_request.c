#include "server/api/request/generation_request.h"

#include <inttypes.h>

#include "base/allowance.h"
#include "base/utf8.h"
#include "runtime/engine/request/token_filter.h"
#include "server/api/request/body.h"

enum {
    MAX_SALT_CHARACTERS = 1024,
    COUNTED_EXCESS_TOKENS = 1 << 16,
};

bool generation_request_set_salt(struct generation_request *request, const char *name,
                                 const char *salt, size_t length, struct api_error *failure)
{
    size_t characters = utf8_count(salt, length);
    if (characters < 1 || characters > MAX_SALT_CHARACTERS)
        return api_error_invalid(failure, name, "%s must have 1 to %d characters, not %zu", name,
                                 MAX_SALT_CHARACTERS, characters);
    buffer_append(&request->salt, salt, length);
    return buffer_check(&request->salt, &failure->error);
}

static bool read_salt(struct generation_request *request, const struct fields *fields)
{
    const char *name = field_value(fields, "cache_salt") ? "cache_salt" : "prompt_cache_key";
    const json_t *salt = field_of_type(fields, name, JSON_STRING);
    if (!salt)
        return fields_ok(fields);
    return generation_request_set_salt(request, name, json_string_value(salt),
                                       json_string_length(salt), fields->failure);
}

static bool read_truncation(struct generation_request *request, const struct served_model *model,
                            const struct fields *fields)
{
    static const char name[] = "truncate_prompt_tokens";
    if (!field_is_used(fields, name))
        return fields_ok(fields);
    int64_t most = field_integer(fields, name, 0, -1, INT64_MAX);
    request->most_prompt_tokens = most < 0 ? model->max_context - 1 : (size_t)most;
    const json_t *side = field_of_type(fields, "truncation_side", JSON_STRING);
    request->cuts_prompt_end = json_string_is(side, "right");
    if (side && !request->cuts_prompt_end && !json_string_is(side, "left"))
        return api_error_invalid(fields->failure, "truncation_side",
                                 "truncation_side must be left or right");
    return fields_ok(fields);
}

bool generation_request_read_handling(struct generation_request *request,
                                      const struct served_model *model, const struct fields *fields)
{
    if (field_is_used(fields, "priority"))
        request->spec.priority = field_integer(fields, "priority", 0, INT64_MIN, INT64_MAX);
    return read_salt(request, fields) && read_truncation(request, model, fields);
}

/* A client's own seed samples each prompt as if it came alone, so equal prompts get equal samples.
 * Without a seed they must be independent, and yet the drawn seed must replay them. So it says so
 * itself, by lying in this range, where prompt i is sampled with the seed plus i. */
static const uint64_t FIRST_BATCH_SEED = 9001000000000000;
static const uint64_t BATCH_SEED_COUNT = 1000000000000;
static const uint64_t DRAWN_SEED_COUNT = UINT64_C(1) << 53; /* JavaScript keeps all of these. */

void generation_request_draw_seed(struct generation_request *request, uint64_t random)
{
    request->spec.sampling.seed = request->prompt_count > 1
                                      ? FIRST_BATCH_SEED + random % BATCH_SEED_COUNT
                                      : random % DRAWN_SEED_COUNT;
}

struct request_spec generation_request_spec(const struct generation_request *request, size_t index)
{
    const struct prompt *prompt = &request->prompts[index];
    struct request_spec spec = request->spec;
    if (spec.sampling.seed - FIRST_BATCH_SEED < BATCH_SEED_COUNT)
        spec.sampling.seed += index;
    spec.prompt = prompt->tokens.ids;
    spec.prompt_count = prompt->tokens.count;
    if (request->format->pools)
        spec.first_exported = prompt->first_exported;
    spec.grammar = request->grammar;
    spec.filter = request->filter;
    spec.adapter = request->adapter;
    spec.caller_bytes = prompt->echo.length + prompt_spelt_bytes(prompt) +
                        request->reply_rules.held_bytes + request->format_bytes;
    if (spec.score_prompt)
        spec.caller_bytes += spec.prompt_count * sizeof *spec.prompt;
    /* The prompts share these, so they count once: with the one that waits longest. */
    bool is_last = index == request->prompt_count - 1;
    if (is_last)
        spec.caller_bytes += token_filter_bytes(request->filter) +
                             request->expected_tokens.count * sizeof *spec.expected_tokens;
    if (is_last && request->grammar)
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

static bool spell_prompts(struct generation_request *request, struct error *err)
{
    for (size_t i = 0; i < request->prompt_count; i++) {
        struct prompt *prompt = &request->prompts[i];
        if (!allowance_check(err) || !prompt_spell(prompt, request->reply_has_prompt_tokens, err))
            return false;
        if (!request->spec.score_prompt)
            buffer_release(&prompt->echo);
    }
    return true;
}

static bool check_task(const struct served_model *model, const struct wire_format *format,
                       struct api_error *failure)
{
    if (model->vectors && !format->pools)
        return api_error_invalid(failure, NULL, "%s", SERVED_MODEL_HAS_NO_TEXT);
    if (!model->vectors && format->pools)
        return api_error_set(failure, ERROR_NOT_FOUND, NULL,
                             "this server generates text; for /v1/embeddings or /v1/rerank, start "
                             "it with --runner pooling");
    return true;
}

struct generation_request *generation_request_parse(const struct served_model *model,
                                                    const struct wire_format *format,
                                                    const char *bytes, size_t length,
                                                    struct api_error *failure)
{
    SCOPED(adapter) *adapter = NULL;
    SCOPED_JSON *body = body_parse_with_adapter(model, bytes, length, &adapter, failure);
    if (!body || !check_task(model, format, failure))
        return NULL;
    SCOPED(generation_request) *request = calloc(1, sizeof *request);
    if (request) {
        request->format = format;
        request->adapter = MOVE(adapter);
        request->format_state = calloc(1, format->state_size);
    }
    if (!request || !request->format_state) {
        error_out_of_memory(&failure->error);
        return NULL;
    }
    if (!format->read(request, model, &(struct fields){body, failure}) ||
        !spell_prompts(request, &failure->error) ||
        !check_fits_queue(request, model->config->max_queued_bytes, failure))
        return NULL;
    return MOVE(request);
}

void generation_request_free(struct generation_request *request)
{
    if (!request)
        return;
    for (size_t i = 0; i < request->prompt_count; i++)
        prompt_release(&request->prompts[i]);
    free(request->prompts);
    if (request->format_state && request->format->release)
        request->format->release(request->format_state);
    free(request->format_state);
    buffer_release(&request->salt);
    buffer_release(&request->own_id);
    free(request->logit_bias);
    token_list_release(&request->stop_tokens);
    token_list_release(&request->expected_tokens);
    free(request->stop_strings);
    buffer_release(&request->stop_text);
    grammar_free(request->grammar);
    token_filter_free(request->filter);
    adapter_free(request->adapter);
    reply_rules_release(&request->reply_rules);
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

/* Clients trim their history by the count in the error, so a modest excess is counted in full. */
size_t generation_request_enough_tokens(const struct generation_request *request,
                                        const struct served_model *model)
{
    if (request->most_prompt_tokens > 0 && !request->cuts_prompt_end)
        return SIZE_MAX;
    return 2 * (size_t)model->max_context + COUNTED_EXCESS_TOKENS;
}

/* Into a new list, since the memory of what is cut off would not count against the queue. */
static bool cut_prompt(const struct generation_request *request, struct token_list *tokens,
                       struct error *err)
{
    size_t most = request->most_prompt_tokens;
    if (most == 0 || tokens->count <= most)
        return true;
    SCOPED_TOKEN_LIST whole = *tokens;
    size_t first = request->cuts_prompt_end ? 0 : whole.count - most;
    *tokens = (struct token_list){0};
    return token_list_extend(tokens, &whole.ids[first], most, err);
}

bool generation_request_fit_prompt(const struct generation_request *request,
                                   const struct served_model *model, struct prompt *prompt,
                                   const char *param, struct api_error *failure)
{
    if (!cut_prompt(request, &prompt->tokens, &failure->error))
        return false;
    size_t count = prompt->tokens.count;
    if (count == 0)
        return api_error_invalid(failure, param, "%s is empty", param);
    if (count >= model->max_context)
        return api_error_set(failure, ERROR_CONTEXT_LENGTH, param,
                             "this model's maximum context length is %u tokens, but the prompt has "
                             "%zu%s, which leaves no room for a reply",
                             model->max_context, count,
                             count >= generation_request_enough_tokens(request, model) ? " or more"
                                                                                       : "");
    return true;
}

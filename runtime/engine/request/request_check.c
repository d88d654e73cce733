#include "runtime/engine/request/request_check.h"

#include <math.h>

#include "base/utf8.h"

enum {
    MAX_CHOICES = 65536,
    MAX_STOP_STRINGS = 1024,
};

static bool check_token(int32_t token, const char *field, uint32_t vocabulary, struct error *err)
{
    if (token < 0 || (uint32_t)token >= vocabulary)
        return error_set(err, ERROR_INVALID, "%s has the token id %d, but ids run from 0 to %u",
                         field, token, vocabulary - 1);
    return true;
}

static bool check_tokens(const int32_t *tokens, size_t count, const char *field,
                         uint32_t vocabulary, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (!check_token(tokens[i], field, vocabulary, err))
            return false;
    }
    return true;
}

static bool check_prompt(const struct request_spec *spec, const struct request_rules *rules,
                         struct error *err)
{
    if (spec->prompt_count == 0)
        return error_set(err, ERROR_INVALID, "the prompt is empty");
    if (exports_states(rules->export_kind) && spec->prompt_count > rules->max_context)
        return error_set(err, ERROR_CONTEXT_LENGTH,
                         "this model's maximum context length is %u tokens, but the input has %zu",
                         rules->max_context, spec->prompt_count);
    if (!exports_states(rules->export_kind) && spec->prompt_count >= rules->max_context)
        return error_set(err, ERROR_CONTEXT_LENGTH,
                         "this model's maximum context length is %u tokens, but the prompt has %zu "
                         "and the reply needs at least one more",
                         rules->max_context, spec->prompt_count);
    return check_tokens(spec->prompt, spec->prompt_count, "prompt", rules->vocabulary, err);
}

static bool check_exports(const struct request_spec *spec, enum export_kind kind, struct error *err)
{
    if (!exports_states(kind)) {
        if (spec->wants_exports && kind != EXPORT_EXPERTS)
            return error_set(err, ERROR_INVALID, "this model reports no experts and no vectors");
        if (spec->wants_exports && spec->first_exported > spec->prompt_count)
            return error_set(err, ERROR_INVALID,
                             "routed_experts_prompt_start is %u, but the prompt has %zu tokens",
                             spec->first_exported, spec->prompt_count);
        return true;
    }
    if (!spec->wants_exports || spec->max_tokens > 0 || spec->score_prompt ||
        spec->choice_count > 1)
        return error_set(err, ERROR_INVALID, "this model gives one vector, and no tokens");
    size_t last = spec->prompt_count - 1;
    if (kind == EXPORT_ALL_STATES ? spec->first_exported > last : spec->first_exported != last)
        return error_set(err, ERROR_INVALID, "this model cannot pool from position %u of %zu",
                         spec->first_exported, spec->prompt_count);
    return true;
}

static bool check_counts(const struct request_spec *spec, struct error *err)
{
    if (spec->choice_count == 0 || spec->choice_count > MAX_CHOICES)
        return error_set(err, ERROR_INVALID, "n must be from 1 to %d", MAX_CHOICES);
    if (spec->min_tokens > spec->max_tokens)
        return error_set(err, ERROR_INVALID, "min_tokens (%u) is more than max_tokens (%u)",
                         spec->min_tokens, spec->max_tokens);
    if (spec->kept_token_count > MAX_KEPT_TOKENS)
        return error_set(err, ERROR_INVALID, "at most %d special tokens can be kept in the text",
                         MAX_KEPT_TOKENS);
    if (spec->sampling.top_logprobs < NO_LOGPROBS ||
        spec->sampling.top_logprobs > MAX_TOP_LOGPROBS ||
        spec->score_alternatives > MAX_TOP_LOGPROBS)
        return error_set(err, ERROR_INVALID, "logprobs must be from 0 to %d", MAX_TOP_LOGPROBS);
    return true;
}

static bool check_edits(const struct request_spec *spec, const struct request_rules *rules,
                        struct error *err)
{
    /* With min_tokens, every stop token becomes an edit too. */
    size_t room = MAX_EDITS_PER_OUTPUT - rules->eos_count;
    if (spec->logit_bias_count > room || spec->stop_token_count > room - spec->logit_bias_count)
        return error_set(err, ERROR_INVALID,
                         "logit_bias and stop_token_ids may name at most %zu tokens together",
                         room);
    for (size_t i = 0; i < spec->logit_bias_count; i++) {
        if (!check_token(spec->logit_bias[i].token, "logit_bias", rules->vocabulary, err))
            return false;
        if (!isfinite(spec->logit_bias[i].bias))
            return error_set(err, ERROR_INVALID, "logit_bias has a value that is not finite");
    }
    return check_tokens(spec->stop_tokens, spec->stop_token_count, "stop_token_ids",
                        rules->vocabulary, err);
}

static bool check_stop_strings(const struct request_spec *spec, struct error *err)
{
    if (spec->stop_string_count > MAX_STOP_STRINGS)
        return error_set(err, ERROR_INVALID, "stop may have at most %d strings", MAX_STOP_STRINGS);
    for (size_t i = 0; i < spec->stop_string_count; i++) {
        const struct stop_string *stop = &spec->stop_strings[i];
        if (stop->length == 0 || stop->length > MAX_STOP_STRING_BYTES)
            return error_set(err, ERROR_INVALID, "a stop string must have 1 to %d bytes, not %zu",
                             MAX_STOP_STRING_BYTES, stop->length);
        if (!utf8_is_valid(stop->text, stop->length))
            return error_set(err, ERROR_INVALID, "a stop string is not valid UTF-8");
    }
    return true;
}

static bool check_repetition(const struct repetition_spec *spec, struct error *err)
{
    bool has_sizes = spec->shortest > 0 && spec->shortest <= spec->longest &&
                     spec->longest <= MAX_PATTERN_TOKENS;
    if (spec->longest > 0 && (!has_sizes || spec->copies < 2))
        return error_set(err, ERROR_INVALID,
                         "a loop is two or more copies of a pattern of 1 to %d tokens",
                         MAX_PATTERN_TOKENS);
    return true;
}

bool request_spec_check(const struct request_spec *spec, const struct request_rules *rules,
                        struct error *err)
{
    return check_prompt(spec, rules, err) && check_counts(spec, err) &&
           check_exports(spec, rules->export_kind, err) && check_edits(spec, rules, err) &&
           check_stop_strings(spec, err) && check_repetition(&spec->repetition, err) &&
           check_tokens(spec->expected_tokens, spec->expected_token_count, "draft_token_ids",
                        rules->vocabulary, err) &&
           check_tokens(spec->reasoning.closing, spec->reasoning.closing_count,
                        "the end of reasoning", rules->vocabulary, err);
}

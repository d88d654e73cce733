#include "runtime/engine/request/request_input.h"

#include <math.h>
#include <string.h>

#include "runtime/engine/request/stop_matcher.h"

static int compare_tokens(const void *left, const void *right)
{
    int32_t a = *(const int32_t *)left;
    int32_t b = *(const int32_t *)right;
    return (a > b) - (a < b);
}

static bool copy_tokens(const int32_t **copy, const int32_t *tokens, size_t count)
{
    if (count == 0)
        return true;
    int32_t *room = malloc(count * sizeof *tokens);
    if (!room)
        return false;
    *copy = memcpy(room, tokens, count * sizeof *tokens);
    return true;
}

static bool gather_stop_tokens(struct request_input *input, const struct request_spec *spec,
                               const struct request_rules *rules)
{
    int32_t *tokens = calloc(spec->stop_token_count + rules->eos_count + 1, sizeof *tokens);
    if (!tokens)
        return false;
    for (size_t i = 0; i < spec->stop_token_count; i++)
        tokens[input->stop_token_count++] = spec->stop_tokens[i];
    for (uint32_t i = 0; i < rules->eos_count && !spec->ignore_eos; i++)
        tokens[input->stop_token_count++] = rules->eos_tokens[i];
    qsort(tokens, input->stop_token_count, sizeof *tokens, compare_tokens);
    input->stop_tokens = tokens;
    return true;
}

/* Keeps the items ascending, with each token once. */
static void set_edit(struct logit_edit *items, uint32_t *count, struct logit_edit edit)
{
    uint32_t low = 0;
    for (uint32_t high = *count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (items[middle].token < edit.token)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == *count || items[low].token != edit.token) {
        memmove(&items[low + 1], &items[low], (*count - low) * sizeof edit);
        ++*count;
    }
    items[low] = edit;
}

/* The spec's biases, and bans on the first `ban_count` stop tokens. */
static bool build_edits(const struct request_input *input, const struct request_spec *spec,
                        uint32_t ban_count, struct edit_list *list)
{
    size_t capacity = spec->logit_bias_count + ban_count;
    if (capacity == 0)
        return true;
    struct logit_edit *items = calloc(capacity, sizeof *items);
    if (!items)
        return false;
    for (size_t i = 0; i < spec->logit_bias_count; i++)
        set_edit(items, &list->count, spec->logit_bias[i]);
    for (uint32_t i = 0; i < ban_count; i++)
        set_edit(items, &list->count, (struct logit_edit){input->stop_tokens[i], -INFINITY});
    list->items = items;
    return true;
}

static bool prepare_edits(struct request_input *input, const struct request_spec *spec)
{
    if (!build_edits(input, spec, 0, &input->edits))
        return false;
    return spec->min_tokens == 0 ||
           build_edits(input, spec, input->stop_token_count, &input->early_edits);
}

static bool prepare_stop_strings(struct request_input *input, const struct request_spec *spec)
{
    if (spec->stop_string_count == 0 || input->max_tokens == 0)
        return true;
    input->stop_strings = stop_matcher_new(spec->stop_strings, spec->stop_string_count);
    return input->stop_strings != NULL;
}

bool request_input_copy(struct request_input *input, const struct request_spec *spec,
                        const struct request_rules *rules)
{
    *input = (struct request_input){
        .owner = spec->owner,
        .client = spec->client,
        .priority = spec->priority,
        .scope = spec->scope,
        .prompt_count = (uint32_t)spec->prompt_count,
        .score_prompt = spec->score_prompt,
        .score_alternatives = spec->score_alternatives,
        .reports_experts = spec->wants_exports && rules->export_kind == EXPORT_EXPERTS,
        .pools = exports_states(rules->export_kind),
        .first_exported = spec->first_exported,
        .sampling = spec->sampling,
        .choice_count = spec->choice_count,
        .max_tokens = MIN(spec->max_tokens, rules->max_context - (uint32_t)spec->prompt_count),
        .min_tokens = spec->min_tokens,
        .repetition = spec->repetition,
        .include_stop_text = spec->include_stop_text,
        .grammar = spec->grammar,
        .filter = spec->filter,
        .adapter = spec->adapter,
        .reasoning = spec->reasoning,
    };
    for (size_t i = 0; i < spec->kept_token_count; i++)
        input->kept_tokens[input->kept_token_count++] = spec->kept_tokens[i];
    input->expected_count = (uint32_t)MIN(spec->expected_token_count, input->max_tokens);
    return copy_tokens(&input->prompt, spec->prompt, spec->prompt_count) &&
           copy_tokens(&input->expected, spec->expected_tokens, input->expected_count) &&
           gather_stop_tokens(input, spec, rules) && prepare_edits(input, spec) &&
           prepare_stop_strings(input, spec);
}

void request_input_release(const struct request_input *input)
{
    stop_matcher_free(input->stop_strings);
    free((void *)input->stop_tokens);
    free((void *)input->edits.items);
    free((void *)input->early_edits.items);
    free((void *)input->expected);
    free((void *)input->prompt);
}

bool request_input_stops_at(const struct request_input *input, int32_t token)
{
    return bsearch(&token, input->stop_tokens, input->stop_token_count, sizeof token,
                   compare_tokens) != NULL;
}

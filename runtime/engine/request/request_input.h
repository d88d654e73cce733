/* What was asked, as the engine's own copy. It never changes, so any thread may read it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "runtime/engine/request/request_check.h"
#include "runtime/engine/request/request_spec.h"

struct stop_matcher;

struct edit_list {
    const struct logit_edit *items; /* Ascending, with each token once. */
    uint32_t count;
};

struct request_input {
    void *owner;
    uint64_t client;
    int64_t priority;
    struct reuse_scope scope;
    double submitted_at;
    size_t bytes; /* Of memory, while it waits. */

    const int32_t *prompt;
    uint32_t prompt_count;
    bool score_prompt;
    uint32_t score_alternatives;
    bool reports_experts;
    bool pools;
    uint32_t first_exported;
    const int32_t *expected; /* Of the reply. */
    uint32_t expected_count;

    struct sampling_params sampling;
    uint32_t choice_count;
    struct edit_list edits;
    struct edit_list early_edits; /* Before min_tokens: with bans on the stop tokens. */
    const struct grammar *grammar;
    const struct token_filter *filter;
    const struct adapter *adapter;

    uint32_t max_tokens;
    uint32_t min_tokens;
    const int32_t *stop_tokens; /* Ascending, with the EOS ids that count. */
    uint32_t stop_token_count;
    struct stop_matcher *stop_strings; /* Or NULL. */
    struct repetition_spec repetition;
    bool include_stop_text;
    int32_t kept_tokens[MAX_KEPT_TOKENS];
    uint32_t kept_token_count;
    struct reasoning_spec reasoning;
};

/* Sets all but `submitted_at` and `bytes` from a checked spec. False when memory runs out. Release
 * the input either way. */
bool request_input_copy(struct request_input *input, const struct request_spec *spec,
                        const struct request_rules *rules);
void request_input_release(const struct request_input *input);

/* Whether the token at `position` comes before min_tokens. */
static inline bool request_input_is_early(const struct request_input *input, uint32_t position)
{
    return position - input->prompt_count < input->min_tokens;
}

bool request_input_stops_at(const struct request_input *input, int32_t token);

/* What a caller asks of the engine: one prompt and its choices. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "kernels/step.h"
#include "runtime/engine/request/repetition.h"
#include "runtime/engine/request/reuse_scope.h"
#include "runtime/text/reply/reading/reasoning.h"

struct adapter;
struct grammar;
struct token_filter;

enum {
    MAX_STOP_STRING_BYTES = 4096,
    MAX_KEPT_TOKENS = 16,
    MAX_CLOSING_TOKENS = 16,
};

struct stop_string {
    const char *text; /* Valid UTF-8, not empty. */
    size_t length;
};

/* All zeros for a reply that has no reasoning. */
struct reasoning_spec {
    struct reasoning_tracker start;
    bool meets_stop_strings; /* Else they end only the answer. */
    /* After `budget` tokens of it, these are forced in turn. With none, there is no budget. */
    uint32_t budget;
    int32_t closing[MAX_CLOSING_TOKENS];
    uint32_t closing_count;
};

/* The engine checks ids, lengths and counts. The ranges of `sampling` are the caller's to check. */
struct request_spec {
    void *owner;      /* Comes back in every event. */
    uint64_t client;  /* Requests with one value share a fair part of the queue and the batch. */
    int64_t priority; /* Among its client's requests alone. The lowest goes first. */
    struct reuse_scope scope;
    size_t caller_bytes; /* What the caller keeps for it, such as the grammar. */

    const int32_t *prompt;
    size_t prompt_count;
    bool score_prompt; /* An EVENT_SCORE for each token but the first. */
    uint32_t score_alternatives;

    /* Asks for what the model exports, from that position of the prompt on. With experts, these
     * come in EVENT_EXPERTS and with each token. With states, nothing is generated or scored, and
     * their mean is the one EVENT_VECTOR. */
    bool wants_exports;
    uint32_t first_exported;

    /* A guess at the reply, token by token. It serves as drafts, and so changes only the speed. */
    const int32_t *expected_tokens;
    size_t expected_token_count;

    struct sampling_params sampling;
    const struct logit_edit *logit_bias; /* Where a token repeats, the last counts. */
    size_t logit_bias_count;
    uint32_t choice_count;

    uint32_t max_tokens; /* May be 0. The context's end lowers it. */
    uint32_t min_tokens; /* Until then, tokens that would end the choice are banned. */
    bool ignore_eos;     /* The engine knows the model's and the tokenizer's EOS ids. */
    const int32_t *stop_tokens;
    size_t stop_token_count;
    const struct stop_string *stop_strings;
    size_t stop_string_count;
    struct repetition_spec repetition; /* Ends a choice that loops, from min_tokens on. */
    bool include_stop_text;            /* Keep the stop string or the stop token's text. */
    bool skip_special_tokens;
    const int32_t *kept_tokens; /* Special tokens that are not skipped, such as [TOOL_CALLS]. */
    size_t kept_token_count;
    struct reasoning_spec reasoning;

    /* Optional, and not copied: they must last until EVENT_DONE or engine_free. */
    const struct grammar *grammar;
    const struct token_filter *filter;
    const struct adapter *adapter; /* Only for workers that have slots for adapters. */
};

/* The memory that counts against --max-queued-bytes while the request waits. A caller should refuse
 * what exceeds that limit by itself: to the engine, the queue is merely full. */
size_t request_spec_bytes(const struct request_spec *spec);

/* The engine's record of a request, and of each of its choices: a sequence. This is all the truth
 * there is; whatever a worker holds can be computed from it again.
 *
 * The caller's thread makes and frees a request. In between it belongs to the engine's thread. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "base/buffer.h"
#include "base/scoped.h"
#include "runtime/engine/request/events.h"
#include "runtime/engine/request/request_check.h"
#include "runtime/engine/request/request_spec.h"
#include "runtime/text/tokenizer/detokenizer.h"

struct constraint;
struct lane;
struct page_table;
struct stop_matcher;

enum sequence_state {
    SEQUENCE_WAITING,
    SEQUENCE_RUNNING,
    SEQUENCE_DRAINING, /* Over, but a step in flight still names its slot and its pages. */
    SEQUENCE_ENDED,
};

/* Of the mask for the token after those generated. */
enum mask_state {
    MASK_UNASKED,
    MASK_COMING,
    MASK_READY,
};

struct sequence {
    struct request *request;
    enum sequence_state state;
    uint32_t choice;
    struct token_list generated;
    uint32_t strikes; /* Failures of the workers that it was part of since its last progress. */

    /* While it holds a slot. */
    uint32_t slot;
    struct page_table *table;
    uint32_t computed;      /* Positions whose step has returned. */
    uint32_t planned;       /* Those, and the positions in flight. */
    uint32_t open_steps;    /* In flight, with rows of this sequence. */
    uint32_t pending_draws; /* Tokens that those steps will bring. */
    bool needs_reset;       /* The slot does not hold its penalty counts yet. */
    bool awaits_redo;       /* Its last draw was skipped for want of a mask. */

    /* With a grammar. */
    struct constraint *constraint;
    enum mask_state mask_state;
    const uint32_t *mask; /* Once it is ready. */
    bool must_end;        /* The mask allows nothing but EOS. */

    struct detokenizer detokenizer;
    struct buffer held_text; /* What may be the beginning of a stop string. */
    uint16_t *stop_progress;
};

struct edit_list {
    struct logit_edit *items;
    uint32_t count;
};

TAILQ_HEAD(request_list, request);

struct request {
    /* As asked for. These never change. */
    void *owner;
    uint64_t client;
    struct reuse_scope scope;
    int32_t *prompt;
    uint32_t prompt_count;
    bool score_prompt;
    struct sampling_params sampling;
    uint32_t choice_count;
    uint32_t max_tokens;
    uint32_t min_tokens;
    struct edit_list edits;
    struct edit_list early_edits; /* Before min_tokens: with bans on the stop tokens. */
    int32_t *stop_tokens;         /* Ascending, with the EOS ids that count. */
    uint32_t stop_token_count;
    struct stop_matcher *stop_strings; /* Or NULL. */
    bool include_stop_text;
    int32_t kept_tokens[MAX_KEPT_TOKENS];
    uint32_t kept_token_count;
    const struct grammar *grammar;
    size_t bytes; /* Of memory, while it waits. */

    atomic_bool abandoned; /* Cancelled or failed. Any thread may look. */
    struct request_outcome outcome;
    bool started;
    uint32_t cached_tokens;
    uint32_t scored; /* Prompt positions whose logits have been reported on. */

    /* The roster's. */
    uint64_t arrival;
    struct lane *lane;
    uint32_t waiting_count;
    uint32_t seated_count;            /* Running or draining. */
    struct sequence *leader;          /* Computes the prompt while the other choices wait. */
    struct page_table *shared_prompt; /* All but its last token, kept for the choices that wait. */
    uint32_t pages_wanted;            /* What its last try at admission lacked room for. */

    uint32_t mask_jobs;    /* With the mask threads or on their way back. */
    uint32_t masks_active; /* Being computed. Under the mask pool's lock. */

    TAILQ_ENTRY(request) link; /* In one at a time: arrivals, a lane, ended, the outbox. */
    TAILQ_ENTRY(request) open_link;

    uint16_t *stop_progress; /* Of all sequences. */
    uint32_t sequence_count; /* Fewer than the choices only when nothing is generated. */
    struct sequence sequences[];
};

/* For a list that runs through `link`. NULL if it is empty. */
static inline struct request *request_list_pop(struct request_list *list)
{
    struct request *request = TAILQ_FIRST(list);
    if (request)
        TAILQ_REMOVE(list, request, link);
    return request;
}

struct request *request_new(const struct request_spec *spec, const struct request_rules *rules,
                            struct error *err);
void request_free(struct request *request); /* Accepts NULL. */
DEFINE_SCOPED(request)

bool request_stops_at(const struct request *request, int32_t token);

static inline bool request_is_scoring(const struct request *request)
{
    return request->score_prompt && request->scored < request->prompt_count - 1;
}

/* The tokens that are known: the prompt and those generated. */
static inline uint32_t sequence_length(const struct sequence *sequence)
{
    return sequence->request->prompt_count + (uint32_t)sequence->generated.count;
}

void sequence_copy_tokens(const struct sequence *sequence, uint32_t first, uint32_t count,
                          int32_t *tokens);

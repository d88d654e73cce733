/* The engine's record of a request, and of each of its choices: a sequence. This is all the truth
 * there is; whatever a worker holds can be computed from it again.
 *
 * The caller's thread makes and frees a request. In between it belongs to one replica's thread at a
 * time, where any module may read any part, but each part has one writer. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "base/buffer.h"
#include "base/scoped.h"
#include "runtime/engine/request/events.h"
#include "runtime/engine/request/progress.h"
#include "runtime/engine/request/request_input.h"
#include "runtime/text/tokenizer/detokenizer.h"

struct constraint;
struct lane;
struct page_table;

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

/* Written by roster.c. */
struct sequence_seat {
    enum sequence_state state;
    uint32_t slot; /* While it is running or draining, like the table. */
    struct page_table *table;
    uint32_t adapter; /* Its adapter's slot, or NO_ADAPTER. */
};

/* Written by output.c. */
struct sequence_output {
    struct token_list generated;
    struct detokenizer detokenizer;
    struct buffer held_text; /* What may be the beginning of a stop string. */
    uint16_t *stop_progress;
    uint32_t *repetition_runs;
    struct reasoning_tracker reasoning;
    uint32_t closing_sent; /* Of the tokens that a spent budget forces. */
    bool finished;
};

/* Written by mask_pool.c, for a request with a grammar. */
struct sequence_mask {
    struct constraint *constraint;
    /* Current only with MASK_READY. Mask i is for the token after the first i of `walk`'s drafts.
     * They end before a draft that is forbidden or that ends the reply. */
    const uint32_t *bits;
    uint32_t count;
    uint32_t must_end; /* Bit i: mask i allows nothing but EOS. */
    /* The likeliest tokens of the text that the grammar forces after so many generated tokens. */
    uint32_t forced_after;
    uint32_t forced_count;
    int32_t forced[2 * MAX_DRAFTS];
};

/* The drafts that the masks asked for last are to follow. Written by batcher/steps.c. */
struct mask_walk {
    uint32_t count;
    int32_t drafts[MAX_DRAFTS];
};

struct sequence {
    struct request *const request;
    const uint32_t choice;
    struct sequence_seat seat;
    struct progress progress;
    enum mask_state mask_state; /* Written by batcher/steps.c. */
    uint32_t strikes;           /* Written by recovery.h, which explains them. */
    struct mask_walk walk;
    struct sequence_mask mask;
    struct sequence_output output;
};

TAILQ_HEAD(request_list, request);

/* Each of these is written by the module in its name. */

struct request_in_batcher {
    bool started;
    bool has_moved;     /* It has been withdrawn from another batcher. */
    bool held;          /* Paused until the batcher's hold is released. */
    uint32_t mask_jobs; /* With the mask threads or on their way back. */
    double scheduled_at;
    double ended_at;
    TAILQ_ENTRY(request) link; /* Among the open requests. */
};

struct request_in_fair_queue {
    uint64_t arrival;
    struct lane *lane; /* NULL once the request has ended. */
};

struct request_in_roster {
    bool paused; /* It gets no rows, and holds its slots and pages only until they are wanted. */
    uint32_t waiting_count;
    uint32_t seated_count;            /* Running or draining. */
    uint32_t cached_tokens;           /* Of the prompt, when it was first seated. */
    uint32_t pages_wanted;            /* What its last try at admission lacked room for. */
    struct sequence *leader;          /* Computes the prompt while the other choices wait. */
    struct page_table *shared_prompt; /* All but its last token, kept for the choices that wait. */
};

struct request_in_output {
    uint32_t scored;           /* Prompt positions whose logits have been reported on. */
    uint32_t generated_tokens; /* Of all choices. */
    double first_token_at;
    uint16_t *stop_progress; /* Of all sequences, like the runs. */
    uint32_t *repetition_runs;
};

struct request_in_exports {
    uint32_t routed; /* The experts of the prompt's positions before this have been reported. */
    double *sums;    /* Of the states so far, from its first pooled row to its last. */
};

struct request_in_mask_pool {
    uint32_t active_jobs; /* Being computed. Under the pool's lock. */
};

struct request {
    const struct request_input input;
    struct request_in_batcher batcher;
    struct request_in_fair_queue queue;
    struct request_in_roster roster;
    struct request_in_output output;
    struct request_in_exports exports;
    struct request_in_mask_pool mask_pool;

    /* Written by the caller's thread. */
    uint32_t replica;      /* That it was last given to. No other thread reads this. */
    uint64_t holds_before; /* The fleet's `holds_given` at its submission. */
    atomic_bool wants_pause;
    atomic_bool wants_abort;

    /* Only these three have several writers. */
    atomic_bool abandoned;     /* Cancelled or failed. Any thread may look. */
    struct error error;        /* Why it failed. */
    TAILQ_ENTRY(request) link; /* In one list at a time: arrivals, the roster's, the outbox. */

    const uint32_t sequence_count; /* Fewer than the choices only when nothing is generated. */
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
                            double now, struct error *err);
void request_free(struct request *request); /* Accepts NULL. */
DEFINE_SCOPED(request)

struct request_outcome request_outcome_of(const struct request *request);

static inline bool request_is_scoring(const struct request *request)
{
    return request->input.score_prompt && request->output.scored < request->input.prompt_count - 1;
}

/* Of the prompt, for other choices. Each computes the last itself, for the sake of its logits. */
static inline uint32_t request_shared_tokens(const struct request *request)
{
    return request->input.prompt_count - 1;
}

/* The first position that it still needs an exported row of, so that no cached prefix may pass it.
 * UINT32_MAX if only its draws' rows are needed, or none. */
uint32_t request_first_needed_export(const struct request *request);

/* The tokens that are known: the prompt and those generated. */
static inline uint32_t sequence_length(const struct sequence *sequence)
{
    return sequence->request->input.prompt_count + (uint32_t)sequence->output.generated.count;
}

static inline int32_t sequence_token(const struct sequence *sequence, uint32_t position)
{
    const struct request_input *input = &sequence->request->input;
    return position < input->prompt_count
               ? input->prompt[position]
               : sequence->output.generated.ids[position - input->prompt_count];
}

void sequence_copy_tokens(const struct sequence *sequence, uint32_t first, uint32_t count,
                          int32_t *tokens);

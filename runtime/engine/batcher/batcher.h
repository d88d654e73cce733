/* The whole engine but its threads, its clock and its workers: requests and results in, frames and
 * events out. Given the same calls it does the same, which is how the tests simulate it. */
#pragma once

#include <stdbool.h>

#include "kernels/step.h"
#include "runtime/engine/batcher/engine_statistics.h"
#include "runtime/engine/batcher/hold.h"
#include "runtime/engine/request/outbox.h"
#include "runtime/engine/request/request.h"
#include "runtime/engine/roster/roster.h"
#include "runtime/model/describe/speculation.h"

/* None of these may call the batcher. */
struct batcher_hooks {
    void *context;
    /* The request no longer waits for its first step: it has one, or has ended without. */
    void (*dequeued)(void *context, struct request *request);
    /* Answer with batcher_mask_done. False means that memory ran out. */
    bool (*want_mask)(void *context, struct sequence *sequence);
    /* The request is over and none of its masks is on the way. */
    void (*ended)(void *context, struct request *request);
};

struct batcher;

/* Borrows the outbox. */
struct batcher *batcher_new(const struct step_limits *limits, const struct speculation *speculation,
                            const struct batcher_hooks *hooks, struct outbox *outbox,
                            struct error *err);
void batcher_free(struct batcher *batcher); /* Every request must be done. Accepts NULL. */
DEFINE_SCOPED(batcher)

/* Takes the request. batcher_finish_requests passes it on to the outbox. */
void batcher_add(struct batcher *batcher, struct request *request);
/* Also ends, without an error, those that want an abort. */
void batcher_fail_abandoned(struct batcher *batcher, const struct error *cause);
/* Pauses and resumes requests as their `wants_pause` says. */
void batcher_follow_pauses(struct batcher *batcher);
void batcher_fail_all(struct batcher *batcher, const struct error *cause);
void batcher_finish_requests(struct batcher *batcher, double now);

/* Which requests may leave for another replica. */
struct withdrawal {
    uint32_t most_sequences;
    double submitted_by;
    bool takes_paused;
    bool takes_suspects;
};

/* Lets go of such requests, the oldest first, if they hold no slot and await no mask. Another
 * batcher that adds them goes on with their replies, their strikes and their hold. */
void batcher_withdraw(struct batcher *batcher, const struct withdrawal *withdrawal,
                      struct request_list *withdrawn);
bool batcher_awaits_masks(const struct batcher *batcher);
/* While it does, all other requests wait. */
bool batcher_tries_suspects(const struct batcher *batcher);

/* Adds to the hold that is in force. Requests that are held are paused until the release. */
void batcher_hold(struct batcher *batcher, enum hold hold);
void batcher_release(struct batcher *batcher);
/* Whether every request is held and no step is open. */
bool batcher_is_settled(const struct batcher *batcher);
/* Forgets every cached prefix. Pages that are in use are wiped when they are let go. */
void batcher_clear_cache(struct batcher *batcher);

/* The sequence's `mask` has been set, unless there is a `failure`. */
void batcher_mask_done(struct batcher *batcher, struct sequence *sequence,
                       const struct error *failure);

/* What the newest step lacks for its sampling frame. */
enum sampling_need {
    SAMPLING_SENT,
    SAMPLING_NEEDS_NOTHING,
    SAMPLING_NEEDS_MASKS,   /* It may go without: the late rows are redone. */
    SAMPLING_NEEDS_RESULTS, /* A constraint must see a token of the step before. */
};

/* Opens a step, or returns NULL. Its frames last until the next step's. */
const struct batch *batcher_next_batch(struct batcher *batcher, double now);
/* An adapter that the workers must put into `slot` before that step's forward, or NULL once there
 * is no other. */
const struct adapter *batcher_next_adapter(struct batcher *batcher, uint32_t *slot);
/* The workers could not read it. Fails the requests that were counting on it. */
void batcher_lose_adapter(struct batcher *batcher, const struct digest *digest,
                          const struct error *cause);
enum sampling_need batcher_sampling_need(const struct batcher *batcher);
const struct sampling *batcher_next_sampling(struct batcher *batcher);
/* Closes the oldest step. `exports` has a row for each of its batch's export_rows, and may be NULL
 * without any. Returns whether any request has made progress. */
bool batcher_apply_results(struct batcher *batcher, const struct output_result *results,
                           const float *exports, double now);
uint32_t batcher_open_steps(const struct batcher *batcher);

/* The workers are gone. Returns whether a request has been found guilty of it. */
bool batcher_recover(struct batcher *batcher, const struct error *cause);

/* The workers were stopped on purpose, once it had settled. Everything is computed again. */
void batcher_forget_workers(struct batcher *batcher);
/* For the events from now on. Due before the first step of workers with other weights. */
void batcher_name_weights(struct batcher *batcher, uint64_t weights);

/* All but worker_restarts. */
void batcher_read_statistics(const struct batcher *batcher, struct engine_statistics *statistics);
const struct roster *batcher_roster(const struct batcher *batcher);

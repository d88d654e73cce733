/* Who waits, who holds a slot and who is done. It keeps the books for the scheduler's decisions:
 *
 *   waiting --seat--> running --end--> draining --its last step returns--> ended
 *      ^-----pre-empt----'                                                              */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "kernels/step.h"
#include "runtime/engine/cache/page_table.h"
#include "runtime/engine/request/request.h"
#include "runtime/engine/roster/adapter_slots.h"
#include "runtime/engine/roster/fair_queue.h"

struct slot {
    struct page_table *table;
    const struct sequence *holder; /* Or NULL. */
};

/* Others read these fields; only roster.c writes them. */
struct roster {
    struct step_limits limits;
    struct page_pool *pool;
    struct fair_queue queue;
    struct request_list parked; /* Those that would be in the queue if they were not paused. */
    struct sequence **seated;   /* Running or draining, in order of admission. */
    uint32_t seated_count;
    uint32_t seated_requests;
    uint32_t paused_requests;
    uint32_t *free_slots; /* As many as are not seated. The last is the next. */
    struct slot *slots;
    struct request_list ended;
    struct adapter_slots adapters; /* Anyone may call adapter_slots.h on them. */
};

struct roster *roster_new(const struct step_limits *limits, struct error *err);
void roster_free(struct roster *roster); /* Every request must have ended. Accepts NULL. */
DEFINE_SCOPED(roster)

void roster_add(struct roster *roster, struct request *request);
/* Forgets a request that waits and holds no slot. Another roster may then add it. */
void roster_withdraw(struct roster *roster, struct request *request);
/* A request whose sequences have all ended, or NULL. The roster forgets it. */
struct request *roster_take_ended(struct roster *roster);

/* A request that resumes has its old place in the queue. Does nothing to one that has ended. */
void roster_set_paused(struct roster *roster, struct request *request, bool paused);

/* The empty table of the next free slot, to be filled before one of the next two calls. */
struct page_table *roster_next_table(struct roster *roster);
void roster_turn_away(struct roster *roster, struct request *request, uint32_t pages_wanted);
/* `start` is the first position that the table lacks. */
void roster_seat(struct roster *roster, struct sequence *sequence, uint32_t start);
/* The sequence must be in no open step. */
void roster_preempt(struct roster *roster, struct sequence *sequence);
void roster_end_sequence(struct roster *roster, struct sequence *sequence);
/* Ends all its sequences with this error, which is ERROR_NONE for an abort. Does nothing if they
 * are over already. */
void roster_fail_request(struct roster *roster, struct request *request, const struct error *cause);
/* Follows progress_close_step. */
void roster_step_returned(struct roster *roster, struct sequence *sequence);

/* Once a leader's prompt is planned, keeps its pages for the choices that wait. With recurrent
 * layers that takes a snapshot, or else each computes the prompt again. */
void roster_share_prompt(struct roster *roster, struct sequence *leader,
                         const struct snapshot *snapshot);
/* Lets go of all such pages. The choices that wait will compute their prompts again. False if there
 * were none. */
bool roster_unshare_all(struct roster *roster);
/* The same for one request that is paused. */
bool roster_unshare_parked(struct roster *roster);

/* For new workers: nobody is in a step, everybody waits, and the pool is empty. */
void roster_reset(struct roster *roster);

/* Which adapter each of the back ends' slots holds, and who may have one next. A slot keeps its
 * adapter while any seated sequence uses it; of the others, the least recently used goes first.
 *
 * A request that finds no slot is overtaken. So that it does not wait for ever, one such request at
 * a time claims a slot, which soon admits no more newcomers and so falls free. */
#pragma once

#include "base/digest.h"
#include "kernels/step.h"
#include "runtime/engine/roster/fair_queue.h"

struct adapter_slot {
    bool is_taken; /* By the adapter with this digest. */
    struct digest digest;
    bool is_written; /* The workers have been told. */
    uint32_t users;
    uint64_t used_at;
};

/* Starts as {count}. */
struct adapter_slots {
    uint32_t count;
    struct adapter_slot slots[1 + MAX_ADAPTER_SLOTS]; /* NO_ADAPTER's is unused. */
    uint64_t ticks;
    const struct request *claimant; /* In the queue, or NULL. */
    uint32_t claimed;
    uint32_t claim_age; /* In reviews. */
};

/* Whether a sequence of the request could be seated, as far as its adapter goes. */
bool adapter_slots_admit(const struct adapter_slots *slots, const struct request *request);
/* For one that they admit. NO_ADAPTER if it has none. */
uint32_t adapter_slots_take(struct adapter_slots *slots, const struct request *request);
void adapter_slots_release(struct adapter_slots *slots, uint32_t slot);

/* Due before each step. Returns the slot whose paused users should give way, or NO_ADAPTER. */
uint32_t adapter_slots_review(struct adapter_slots *slots, const struct fair_queue *queue,
                              struct sequence *const *seated, uint32_t seated_count);
/* Ends the request's claim, if it has one. Due when it leaves the queue. */
void adapter_slots_withdraw(struct adapter_slots *slots, const struct request *request);

/* True once after each time that the slot has changed hands. */
bool adapter_slots_begin_writing(struct adapter_slots *slots, uint32_t slot);
/* The workers do not have this adapter after all. */
void adapter_slots_forget(struct adapter_slots *slots, const struct digest *digest);

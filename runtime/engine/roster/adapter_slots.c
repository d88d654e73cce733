#include "runtime/engine/roster/adapter_slots.h"

#include "base/invariant.h"
#include "runtime/model/adapter.h"

enum {
    /* For so long a claimed slot still admits, or an adapter might lose its slot before those who
     * waited for it had their rows. */
    GRACE_STEPS = 32,
};

static uint32_t find_holder(const struct adapter_slots *slots, const struct adapter *adapter)
{
    for (uint32_t i = 1; i <= slots->count; i++) {
        if (slots->slots[i].is_taken && digest_equal(&slots->slots[i].digest, &adapter->digest))
            return i;
    }
    return NO_ADAPTER;
}

static uint32_t find_idle(const struct adapter_slots *slots, uint32_t except)
{
    uint32_t best = NO_ADAPTER;
    for (uint32_t i = 1; i <= slots->count; i++) {
        const struct adapter_slot *slot = &slots->slots[i];
        if (i != except && slot->users == 0 &&
            (best == NO_ADAPTER || slot->used_at < slots->slots[best].used_at))
            best = i;
    }
    return best;
}

/* A claim never holds up its own adapter, nor what its client wants first. */
static uint32_t barred_slot(const struct adapter_slots *slots, const struct request *request)
{
    const struct request *claimant = slots->claimant;
    if (!claimant ||
        digest_equal(&claimant->input.adapter->digest, &request->input.adapter->digest))
        return NO_ADAPTER;
    bool goes_first =
        request->queue.lane == claimant->queue.lane && fair_queue_stands_before(request, claimant);
    return goes_first ? NO_ADAPTER : slots->claimed;
}

static uint32_t choose(const struct adapter_slots *slots, const struct request *request)
{
    uint32_t barred = barred_slot(slots, request);
    uint32_t holder = find_holder(slots, request->input.adapter);
    if (holder == NO_ADAPTER)
        return find_idle(slots, barred);
    bool has_grace = slots->claim_age < GRACE_STEPS && slots->slots[holder].users > 0;
    return holder != barred || has_grace ? holder : NO_ADAPTER;
}

bool adapter_slots_admit(const struct adapter_slots *slots, const struct request *request)
{
    return !request->input.adapter || choose(slots, request) != NO_ADAPTER;
}

uint32_t adapter_slots_take(struct adapter_slots *slots, const struct request *request)
{
    const struct adapter *adapter = request->input.adapter;
    if (!adapter)
        return NO_ADAPTER;
    uint32_t chosen = choose(slots, request);
    assert(chosen != NO_ADAPTER);
    struct adapter_slot *slot = &slots->slots[chosen];
    if (chosen != find_holder(slots, adapter))
        *slot = (struct adapter_slot){.is_taken = true, .digest = adapter->digest};
    slot->users++;
    adapter_slots_withdraw(slots, request);
    return chosen;
}

void adapter_slots_release(struct adapter_slots *slots, uint32_t slot)
{
    if (slot == NO_ADAPTER)
        return;
    slots->slots[slot].users--;
    slots->slots[slot].used_at = slots->slots[slot].is_taken ? ++slots->ticks : 0;
}

/* Clients take turns. A request must first come to the head of its client's line. */
static const struct request *next_claimant(const struct adapter_slots *slots,
                                           const struct fair_queue *queue)
{
    const struct request *next = NULL;
    const struct lane *lane;
    LIST_FOREACH (lane, &queue->lanes, link) {
        const struct request *first = TAILQ_FIRST(&lane->waiting);
        if (first && first->input.adapter &&
            find_holder(slots, first->input.adapter) == NO_ADAPTER &&
            (!next || lane->claimed_at < next->queue.lane->claimed_at))
            next = first;
    }
    return next;
}

/* The one that is likely to fall free first. */
static uint32_t least_busy(const struct adapter_slots *slots, struct sequence *const *seated,
                           uint32_t seated_count)
{
    uint32_t busy[1 + MAX_ADAPTER_SLOTS] = {0};
    for (uint32_t i = 0; i < seated_count; i++)
        busy[seated[i]->seat.adapter] += !seated[i]->request->roster.paused;
    uint32_t least = 1;
    for (uint32_t i = 2; i <= slots->count; i++)
        least = busy[i] < busy[least] ? i : least;
    return least;
}

uint32_t adapter_slots_review(struct adapter_slots *slots, const struct fair_queue *queue,
                              struct sequence *const *seated, uint32_t seated_count)
{
    if (slots->count == 0)
        return NO_ADAPTER;
    if (!slots->claimant) {
        slots->claimant = next_claimant(slots, queue);
        if (!slots->claimant)
            return NO_ADAPTER;
        slots->claimant->queue.lane->claimed_at = queue->ticks;
        slots->claimed = least_busy(slots, seated, seated_count);
        slots->claim_age = 0;
    }
    slots->claim_age += slots->claim_age < GRACE_STEPS;
    uint32_t ready = choose(slots, slots->claimant);
    if (ready == NO_ADAPTER)
        return slots->claimed;
    slots->claimed = ready;
    return NO_ADAPTER;
}

void adapter_slots_withdraw(struct adapter_slots *slots, const struct request *request)
{
    if (slots->claimant == request)
        slots->claimant = NULL;
}

bool adapter_slots_begin_writing(struct adapter_slots *slots, uint32_t slot)
{
    if (slot == NO_ADAPTER || slots->slots[slot].is_written)
        return false;
    slots->slots[slot].is_written = true;
    return true;
}

void adapter_slots_forget(struct adapter_slots *slots, const struct digest *digest)
{
    for (uint32_t i = 1; i <= slots->count; i++) {
        struct adapter_slot *slot = &slots->slots[i];
        if (digest_equal(&slot->digest, digest)) {
            slot->is_taken = false;
            slot->used_at = 0;
        }
    }
}

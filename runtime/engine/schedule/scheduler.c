/* Who runs is decided here, and how many rows each gets in step_outline.c. Begin with
 * scheduler_open_step: it makes room for those who are seated, admits newcomers, and commits.
 *
 * Nobody is pre-empted out of a step in flight. The scheduler lets the step return first, which
 * idles the device for a moment but means that a waiting sequence never has a result on its way.
 * Paused sequences are soon in no step, so they give way without that wait. */
#include "runtime/engine/schedule/scheduler.h"

#include "runtime/engine/roster/recovery.h"
#include "runtime/engine/schedule/admission.h"
#include "runtime/engine/schedule/snapshots.h"
#include "runtime/engine/schedule/step_outline.h"

enum {
    PATIENCE_STEPS = 32, /* After so many, a crowded-out client takes a slot from the heaviest. */
};

static struct sequence *first_waiting(struct request *request, bool suspects_only)
{
    for (uint32_t choice = 0; choice < request->sequence_count; choice++) {
        struct sequence *sequence = &request->sequences[choice];
        if (sequence->seat.state == SEQUENCE_WAITING &&
            (!suspects_only || recovery_suspects(sequence)))
            return sequence;
    }
    return NULL;
}

struct opening {
    const struct adapter_slots *adapters;
    uint32_t longest;
};

/* While a leader computes the prompt, the other choices wait for it. */
static bool can_start_within(struct request *request, const void *context)
{
    const struct opening *opening = context;
    return !request->roster.leader && request->input.prompt_count <= opening->longest &&
           sequence_length(first_waiting(request, false)) <= opening->longest &&
           adapter_slots_admit(opening->adapters, request);
}

static bool has_waiting_suspect(struct request *request, const void *context)
{
    (void)context;
    return first_waiting(request, true) != NULL;
}

/* The sequence whose turn it is, among those of at most `longest` tokens. */
static struct sequence *next_newcomer(const struct scheduler *scheduler, uint32_t longest)
{
    const struct roster *roster = scheduler->roster;
    bool suspects_only = scheduler->isolating_suspects;
    if (suspects_only && roster->seated_count > 0)
        return NULL;
    enum lane_order order = scheduler->blocked_steps > 0 ? LANES_BY_SEATS : LANES_IN_TURN;
    request_filter *filter = suspects_only ? has_waiting_suspect : can_start_within;
    struct opening opening = {&roster->adapters, longest};
    struct request *request = fair_queue_first(&roster->queue, order, filter, &opening);
    return request ? first_waiting(request, suspects_only) : NULL;
}

static void preempt(struct scheduler *scheduler, struct sequence *sequence)
{
    roster_preempt(scheduler->roster, sequence);
    scheduler->preemptions++;
}

static bool is_sleeper(const struct sequence *sequence)
{
    return sequence->request->roster.paused && sequence->progress.open_steps == 0;
}

/* The youngest paused sequence that is in no step, or NULL. */
static struct sequence *find_sleeper(const struct roster *roster)
{
    if (roster->paused_requests == 0)
        return NULL;
    for (uint32_t i = roster->seated_count; i-- > 0;) {
        if (is_sleeper(roster->seated[i]))
            return roster->seated[i];
    }
    return NULL;
}

/* Takes a slot with its pages, or else a kept prompt. False if there is nothing to take. */
static bool take_from_paused(struct scheduler *scheduler)
{
    struct sequence *sleeper = find_sleeper(scheduler->roster);
    if (!sleeper)
        return roster_unshare_parked(scheduler->roster);
    preempt(scheduler, sleeper);
    return true;
}

/* Paused sequences keep an adapter's slot only until it is claimed. Suspects run alone, and so need
 * no claims. */
static void follow_adapter_claims(struct scheduler *scheduler)
{
    struct roster *roster = scheduler->roster;
    if (scheduler->isolating_suspects) {
        adapter_slots_withdraw(&roster->adapters, roster->adapters.claimant);
        return;
    }
    uint32_t wanted = adapter_slots_review(&roster->adapters, &roster->queue, roster->seated,
                                           roster->seated_count);
    for (uint32_t i = roster->seated_count; wanted != NO_ADAPTER && i-- > 0;) {
        struct sequence *sequence = roster->seated[i];
        if (sequence->seat.adapter == wanted && is_sleeper(sequence))
            preempt(scheduler, sequence);
    }
}

static bool has_free_slot(const struct roster *roster)
{
    return roster->seated_count < roster->limits.max_sequences;
}

static bool seat(struct scheduler *scheduler, struct sequence *sequence,
                 struct step_outline *outline)
{
    struct roster *roster = scheduler->roster;
    do {
        if (has_free_slot(roster) && admission_try(roster, sequence, outline))
            return true;
    } while (take_from_paused(scheduler));
    /* In an empty pool anything fits. */
    return roster->seated_count == 0 && roster_unshare_all(roster) &&
           admission_try(roster, sequence, outline);
}

/* Nobody overtakes a newcomer that lacks a slot or pages, or it might wait for ever. One that is
 * too long for lent rows is overtaken, but only until the prompts that lend them are done. */
static void admit_newcomers(struct scheduler *scheduler, struct step_outline *outline)
{
    struct roster *roster = scheduler->roster;
    for (struct sequence *first; (first = next_newcomer(scheduler, UINT32_MAX));) {
        struct sequence *sequence = next_newcomer(scheduler, outline->longest_newcomer);
        bool has_slot = has_free_slot(roster) || find_sleeper(roster);
        if (!sequence || (has_slot && !step_outline_has_room(outline, sequence)))
            break;
        if (!has_slot || !seat(scheduler, sequence, outline)) {
            /* It counts only if this one's turn has come, and the step goes on without it. */
            if (sequence == first && outline->step->part_count > 0)
                scheduler->blocked_steps++;
            return;
        }
        scheduler->blocked_steps = 0;
        step_outline_add(outline, sequence);
    }
    scheduler->blocked_steps = 0;
}

static uint32_t client_seats(const struct sequence *sequence)
{
    return sequence->request->queue.lane->seats;
}

/* Among the sequences of its client that have the last priority, the youngest. */
static struct sequence *least_urgent_like(const struct roster *roster, struct sequence *victim)
{
    for (uint32_t i = 0; i < roster->seated_count; i++) {
        const struct request_input *input = &roster->seated[i]->request->input;
        if (input->client == victim->request->input.client &&
            input->priority >= victim->request->input.priority)
            victim = roster->seated[i];
    }
    return victim;
}

/* It is of the client that holds most slots, or else was seated last. One always goes on. */
static struct sequence *choose_victim(const struct roster *roster)
{
    struct sequence *victim = roster->seated[0];
    for (uint32_t i = 1; i < roster->seated_count; i++) {
        if (client_seats(roster->seated[i]) >= client_seats(victim))
            victim = roster->seated[i];
    }
    return least_urgent_like(roster, victim);
}

/* Whether someone must give up a slot: a suspect that has been cleared, or a client that has kept
 * another out for too long. */
static bool owes_a_slot(const struct scheduler *scheduler)
{
    const struct roster *roster = scheduler->roster;
    if (roster->seated_count == 0)
        return false;
    if (scheduler->isolating_suspects)
        return !recovery_suspects(roster->seated[0]);
    if (scheduler->blocked_steps < PATIENCE_STEPS || find_sleeper(roster))
        return false;
    const struct sequence *newcomer = next_newcomer(scheduler, UINT32_MAX);
    /* With a gap of one, the two clients would only trade places. */
    return newcomer && client_seats(newcomer) + 1 < client_seats(choose_victim(roster));
}

static bool suspects_remain(const struct roster *roster)
{
    return (roster->seated_count > 0 && recovery_suspects(roster->seated[0])) ||
           fair_queue_first(&roster->queue, LANES_IN_TURN, has_waiting_suspect, NULL);
}

/* Outlines the step until the pool can pay for it. False if that has to wait for open steps. */
static bool make_room(struct scheduler *scheduler, struct scheduled_step *step,
                      struct step_outline *outline)
{
    struct roster *roster = scheduler->roster;
    if (owes_a_slot(scheduler)) {
        if (scheduler->open.count > 0)
            return false;
        do
            preempt(scheduler, choose_victim(roster));
        while (scheduler->isolating_suspects && owes_a_slot(scheduler));
    }
    for (;;) {
        *outline = step_outline_begin(roster, step);
        if (step_outline_pages(outline) <= page_pool_available(roster->pool))
            return true;
        if (take_from_paused(scheduler))
            continue;
        if (scheduler->open.count > 0)
            return false;
        /* A lone sequence fits, once the prompts that are kept for waiting choices are gone. */
        if (roster->seated_count > 1 || !roster_unshare_all(roster))
            preempt(scheduler, choose_victim(roster));
    }
}

/* Only now, because no sequence may read a page that another writes in the same step. */
static void share_finished_prompts(struct roster *roster, const struct scheduled_step *step)
{
    for (uint32_t i = 0; i < step->part_count; i++) {
        struct sequence *sequence = step->parts[i].sequence;
        const struct request *request = sequence->request;
        if (request->roster.leader == sequence &&
            sequence->progress.planned >= request_shared_tokens(request))
            roster_share_prompt(roster, sequence, snapshots_find_shared(&step->parts[i]));
    }
}

static bool must_wait_for_step(struct scheduler *scheduler)
{
    const struct roster *roster = scheduler->roster;
    if (scheduler->open.count == 0)
        return false;
    if (scheduler->open.count == scheduler->open.capacity)
        return true;
    if (!has_stages(&roster->limits))
        return speculator_awaits(scheduler->speculator, open_steps_oldest(&scheduler->open));
    /* A step more than there are stages would only lengthen every stream's round. */
    return scheduler->open.count == roster->limits.stage_count && step_outline_streams(roster) > 0;
}

struct scheduled_step *scheduler_open_step(struct scheduler *scheduler)
{
    struct roster *roster = scheduler->roster;
    if (must_wait_for_step(scheduler))
        return NULL;
    if (scheduler->isolating_suspects)
        scheduler->isolating_suspects = suspects_remain(roster);
    follow_adapter_claims(scheduler);

    struct scheduled_step *step = open_steps_next(&scheduler->open);
    struct step_outline outline;
    if (!make_room(scheduler, step, &outline))
        return NULL;
    admit_newcomers(scheduler, &outline);
    step_outline_commit(&outline);
    speculator_extend(scheduler->speculator, step, step_outline_reserved_pages(&outline));
    snapshots_take(step, roster->pool, &roster->limits.groups);
    share_finished_prompts(roster, step);

    /* Wipes alone do not take a further place in flight, which a new request may want. */
    bool wipes_now = scheduler->open.count == 0 && page_pool_wipes_due(roster->pool) > 0;
    if (step->part_count == 0 && !wipes_now)
        return NULL;
    scheduler->open.count++;
    return step;
}

void scheduler_reset(struct scheduler *scheduler)
{
    roster_reset(scheduler->roster);
    scheduler->open.count = 0;
    scheduler->blocked_steps = 0;
    scheduler->isolating_suspects = true;
}

#include "runtime/engine/schedule/roster.h"

#include <string.h>

static bool allocate_slots(struct roster *roster)
{
    const struct engine_limits *limits = &roster->limits;
    roster->seated = calloc(limits->slot_count, sizeof(struct sequence *));
    roster->free_slots = calloc(limits->slot_count, sizeof *roster->free_slots);
    roster->tables = calloc(limits->slot_count, sizeof(struct page_table *));
    if (!roster->seated || !roster->free_slots || !roster->tables)
        return false;
    for (uint32_t slot = 0; slot < limits->slot_count; slot++) {
        roster->free_slots[limits->slot_count - 1 - slot] = slot;
        roster->tables[slot] =
            page_table_new(roster->pool, &limits->groups, pages_for(limits->max_context));
        if (!roster->tables[slot])
            return false;
    }
    return true;
}

struct roster *roster_new(const struct engine_limits *limits, struct error *err)
{
    SCOPED(roster) *roster = calloc(1, sizeof *roster);
    if (roster) {
        roster->limits = *limits;
        TAILQ_INIT(&roster->ended);
        roster->pool = page_pool_new(limits->page_count, err);
    }
    if (!roster || !roster->pool || !allocate_slots(roster)) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    return MOVE(roster);
}

void roster_free(struct roster *roster)
{
    if (!roster)
        return;
    for (uint32_t slot = 0; roster->tables && slot < roster->limits.slot_count; slot++)
        free(roster->tables[slot]);
    free(roster->tables);
    free(roster->free_slots);
    free(roster->seated);
    page_pool_free(roster->pool);
    free(roster);
}

void roster_add(struct roster *roster, struct request *request)
{
    if (request->sequence_count > 0 && fair_queue_join(&roster->queue, request)) {
        request->waiting_count = request->sequence_count;
        fair_queue_insert(&roster->queue, request);
        return;
    }
    if (request->sequence_count > 0)
        (void)error_out_of_memory(&request->outcome.error);
    TAILQ_INSERT_TAIL(&roster->ended, request, link);
}

struct request *roster_take_ended(struct roster *roster)
{
    return request_list_pop(&roster->ended);
}

static void stop_waiting(struct roster *roster, struct request *request)
{
    request->pages_wanted = 0;
    if (--request->waiting_count == 0) {
        fair_queue_remove(&roster->queue, request);
        roster_unshare_prompt(request);
    }
}

static uint32_t *next_free_slot(struct roster *roster)
{
    return &roster->free_slots[roster->limits.slot_count - roster->seated_count - 1];
}

struct page_table *roster_next_table(struct roster *roster)
{
    return roster->tables[*next_free_slot(roster)];
}

void roster_seat(struct roster *roster, struct sequence *sequence, uint32_t start)
{
    struct request *request = sequence->request;
    sequence->state = SEQUENCE_RUNNING;
    sequence->slot = *next_free_slot(roster);
    sequence->table = roster->tables[sequence->slot];
    sequence->computed = start;
    sequence->planned = start;
    sequence->needs_reset = has_penalty(&request->sampling);
    roster->seated[roster->seated_count++] = sequence;
    if (request->seated_count++ == 0)
        roster->seated_requests++;
    fair_queue_take_seat(&roster->queue, request->lane);

    if (!request->shared_prompt && start < request->prompt_count)
        request->leader = sequence;
    stop_waiting(roster, request);
}

static void unseat(struct roster *roster, struct sequence *sequence)
{
    struct request *request = sequence->request;
    uint32_t at = roster->seated_count - 1;
    while (roster->seated[at] != sequence)
        at--;
    roster->seated_count--;
    memmove(&roster->seated[at], &roster->seated[at + 1],
            (roster->seated_count - at) * sizeof(struct sequence *));
    if (--request->seated_count == 0)
        roster->seated_requests--;
    request->lane->seats--;
    if (request->leader == sequence)
        request->leader = NULL;

    *next_free_slot(roster) = sequence->slot;
    page_table_clear(MOVE(sequence->table));
    sequence->open_steps = 0;
    sequence->pending_draws = 0;
    sequence->awaits_redo = false;
}

void roster_preempt(struct roster *roster, struct sequence *sequence)
{
    unseat(roster, sequence);
    sequence->state = SEQUENCE_WAITING;
    if (sequence->request->waiting_count++ == 0)
        fair_queue_insert(&roster->queue, sequence->request);
}

static void retire(struct roster *roster, struct sequence *sequence)
{
    struct request *request = sequence->request;
    if (sequence->state == SEQUENCE_WAITING)
        stop_waiting(roster, request);
    else
        unseat(roster, sequence);
    sequence->state = SEQUENCE_ENDED;
    if (request->waiting_count == 0 && request->seated_count == 0) {
        fair_queue_leave(request);
        TAILQ_INSERT_TAIL(&roster->ended, request, link);
    }
}

void roster_end_sequence(struct roster *roster, struct sequence *sequence)
{
    if (sequence->open_steps > 0)
        sequence->state = SEQUENCE_DRAINING;
    else
        retire(roster, sequence);
}

void roster_fail_request(struct roster *roster, struct request *request, const struct error *cause)
{
    if (!request->lane)
        return;
    for (uint32_t choice = 0; choice < request->sequence_count; choice++) {
        struct sequence *sequence = &request->sequences[choice];
        if (sequence->state == SEQUENCE_WAITING || sequence->state == SEQUENCE_RUNNING) {
            request->outcome.error = *cause;
            request->abandoned = true;
            roster_end_sequence(roster, sequence);
        }
    }
}

void roster_step_returned(struct roster *roster, struct sequence *sequence)
{
    if (--sequence->open_steps == 0 && sequence->state == SEQUENCE_DRAINING)
        retire(roster, sequence);
}

void roster_share_prompt(struct roster *roster, struct sequence *leader)
{
    struct request *request = leader->request;
    request->leader = NULL;
    if (request->waiting_count == 0)
        return;
    /* Each choice computes the last token itself, for the sake of its logits. */
    uint32_t shared = request->prompt_count - 1;
    request->pages_wanted = 0;
    request->shared_prompt =
        page_table_new(roster->pool, &roster->limits.groups, pages_for(shared));
    if (request->shared_prompt)
        page_table_share(request->shared_prompt, leader->table, pages_for(shared), shared);
}

void roster_unshare_prompt(struct request *request)
{
    if (!request->shared_prompt)
        return;
    page_table_clear(request->shared_prompt);
    free(MOVE(request->shared_prompt));
}

static bool shares_prompt(struct request *request, const void *context)
{
    (void)context;
    return request->shared_prompt != NULL;
}

bool roster_unshare_all(struct roster *roster)
{
    bool found = false;
    struct request *request;
    while ((request = fair_queue_first(&roster->queue, LANES_IN_TURN, shares_prompt, NULL))) {
        roster_unshare_prompt(request);
        found = true;
    }
    return found;
}

void roster_reset(struct roster *roster)
{
    while (roster->seated_count > 0) {
        struct sequence *sequence = roster->seated[roster->seated_count - 1];
        if (sequence->state == SEQUENCE_DRAINING)
            retire(roster, sequence);
        else
            roster_preempt(roster, sequence);
    }
    roster_unshare_all(roster);
    page_pool_reset(roster->pool);
}

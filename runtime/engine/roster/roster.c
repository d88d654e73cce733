#include "runtime/engine/roster/roster.h"

#include <string.h>

#include "base/invariant.h"

static bool allocate_slots(struct roster *roster)
{
    const struct step_limits *limits = &roster->limits;
    roster->seated = calloc(limits->max_sequences, sizeof(struct sequence *));
    roster->free_slots = calloc(limits->max_sequences, sizeof *roster->free_slots);
    roster->slots = calloc(limits->max_sequences, sizeof *roster->slots);
    if (!roster->seated || !roster->free_slots || !roster->slots)
        return false;
    for (uint32_t slot = 0; slot < limits->max_sequences; slot++) {
        roster->free_slots[limits->max_sequences - 1 - slot] = slot;
        roster->slots[slot].table =
            page_table_new(roster->pool, &limits->groups, pages_for(limits->max_context));
        if (!roster->slots[slot].table)
            return false;
    }
    return true;
}

struct roster *roster_new(const struct step_limits *limits, struct error *err)
{
    SCOPED(roster) *roster = calloc(1, sizeof *roster);
    if (roster) {
        roster->limits = *limits;
        roster->adapters.count = limits->adapter_slots;
        TAILQ_INIT(&roster->parked);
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
    for (uint32_t slot = 0; roster->slots && slot < roster->limits.max_sequences; slot++)
        free(roster->slots[slot].table);
    free(roster->slots);
    free(roster->free_slots);
    free(roster->seated);
    page_pool_free(roster->pool);
    free(roster);
}

static uint32_t count_waiting(const struct request *request)
{
    uint32_t count = 0;
    for (uint32_t choice = 0; choice < request->sequence_count; choice++)
        count += request->sequences[choice].seat.state == SEQUENCE_WAITING;
    return count;
}

void roster_add(struct roster *roster, struct request *request)
{
    if (request->sequence_count > 0 && fair_queue_join(&roster->queue, request)) {
        request->roster.waiting_count = count_waiting(request);
        fair_queue_insert(&roster->queue, request);
        return;
    }
    if (request->sequence_count > 0)
        (void)error_out_of_memory(&request->error);
    TAILQ_INSERT_TAIL(&roster->ended, request, link);
}

struct request *roster_take_ended(struct roster *roster)
{
    return request_list_pop(&roster->ended);
}

/* Parked requests that hold pages stand first, so that nobody has to search for them. */
static void join_line(struct roster *roster, struct request *request)
{
    if (!request->roster.paused)
        fair_queue_insert(&roster->queue, request);
    else if (request->roster.shared_prompt)
        TAILQ_INSERT_HEAD(&roster->parked, request, link);
    else
        TAILQ_INSERT_TAIL(&roster->parked, request, link);
}

static void leave_line(struct roster *roster, struct request *request)
{
    adapter_slots_withdraw(&roster->adapters, request);
    if (request->roster.paused)
        TAILQ_REMOVE(&roster->parked, request, link);
    else
        fair_queue_remove(&roster->queue, request);
}

void roster_set_paused(struct roster *roster, struct request *request, bool paused)
{
    if (request->roster.paused == paused || !request->queue.lane)
        return;
    bool waits = request->roster.waiting_count > 0;
    if (waits)
        leave_line(roster, request);
    request->roster.paused = paused;
    if (paused)
        roster->paused_requests++;
    else
        roster->paused_requests--;
    if (waits)
        join_line(roster, request);
}

static void unshare_prompt(struct request *request)
{
    if (!request->roster.shared_prompt)
        return;
    page_table_clear(request->roster.shared_prompt);
    free(MOVE(request->roster.shared_prompt));
}

void roster_withdraw(struct roster *roster, struct request *request)
{
    assert(request->roster.seated_count == 0 && request->roster.waiting_count > 0);
    roster_set_paused(roster, request, false);
    leave_line(roster, request);
    unshare_prompt(request);
    fair_queue_leave(request);
    request->roster.waiting_count = 0;
    request->roster.pages_wanted = 0;
}

static void stop_waiting(struct roster *roster, struct request *request)
{
    request->roster.pages_wanted = 0;
    if (--request->roster.waiting_count == 0) {
        leave_line(roster, request);
        unshare_prompt(request);
    }
}

static uint32_t *next_free_slot(struct roster *roster)
{
    assert(roster->seated_count < roster->limits.max_sequences);
    return &roster->free_slots[roster->limits.max_sequences - roster->seated_count - 1];
}

struct page_table *roster_next_table(struct roster *roster)
{
    struct page_table *table = roster->slots[*next_free_slot(roster)].table;
    assert(page_table_is_empty(table));
    return table;
}

void roster_turn_away(struct roster *roster, struct request *request, uint32_t pages_wanted)
{
    page_table_clear(roster->slots[*next_free_slot(roster)].table);
    request->roster.pages_wanted = pages_wanted;
}

void roster_seat(struct roster *roster, struct sequence *sequence, uint32_t start)
{
    struct request *request = sequence->request;
    uint32_t number = *next_free_slot(roster);
    struct slot *slot = &roster->slots[number];
    assert(sequence->seat.state == SEQUENCE_WAITING && !slot->holder);
    slot->holder = sequence;
    sequence->seat = (struct sequence_seat){SEQUENCE_RUNNING, number, slot->table,
                                            adapter_slots_take(&roster->adapters, request)};
    progress_begin(&sequence->progress, start, has_penalty(&request->input.sampling));
    if (!request->batcher.started)
        request->roster.cached_tokens = start;
    roster->seated[roster->seated_count++] = sequence;
    if (request->roster.seated_count++ == 0)
        roster->seated_requests++;
    fair_queue_take_seat(&roster->queue, request->queue.lane);

    if (!request->roster.shared_prompt && start < request->input.prompt_count)
        request->roster.leader = sequence;
    stop_waiting(roster, request);
}

static void unseat(struct roster *roster, struct sequence *sequence)
{
    struct request *request = sequence->request;
    struct slot *slot = &roster->slots[sequence->seat.slot];
    assert(slot->holder == sequence);
    assert(sequence->progress.open_steps == 0);
    slot->holder = NULL;
    adapter_slots_release(&roster->adapters, sequence->seat.adapter);

    uint32_t at = roster->seated_count - 1;
    while (roster->seated[at] != sequence)
        at--;
    roster->seated_count--;
    memmove(&roster->seated[at], &roster->seated[at + 1],
            (roster->seated_count - at) * sizeof(struct sequence *));
    if (--request->roster.seated_count == 0)
        roster->seated_requests--;
    request->queue.lane->seats--;
    if (request->roster.leader == sequence)
        request->roster.leader = NULL;

    *next_free_slot(roster) = sequence->seat.slot;
    page_table_clear(MOVE(sequence->seat.table));
    progress_forget(&sequence->progress);
}

void roster_preempt(struct roster *roster, struct sequence *sequence)
{
    unseat(roster, sequence);
    sequence->seat.state = SEQUENCE_WAITING;
    if (sequence->request->roster.waiting_count++ == 0)
        join_line(roster, sequence->request);
}

static void retire(struct roster *roster, struct sequence *sequence)
{
    struct request *request = sequence->request;
    if (sequence->seat.state == SEQUENCE_WAITING)
        stop_waiting(roster, request);
    else
        unseat(roster, sequence);
    sequence->seat.state = SEQUENCE_ENDED;
    if (request->roster.waiting_count == 0 && request->roster.seated_count == 0) {
        roster_set_paused(roster, request, false);
        fair_queue_leave(request);
        TAILQ_INSERT_TAIL(&roster->ended, request, link);
    }
}

void roster_end_sequence(struct roster *roster, struct sequence *sequence)
{
    if (sequence->progress.open_steps > 0)
        sequence->seat.state = SEQUENCE_DRAINING;
    else
        retire(roster, sequence);
}

void roster_fail_request(struct roster *roster, struct request *request, const struct error *cause)
{
    if (!request->queue.lane)
        return;
    for (uint32_t choice = 0; choice < request->sequence_count; choice++) {
        struct sequence *sequence = &request->sequences[choice];
        if (sequence->seat.state == SEQUENCE_WAITING || sequence->seat.state == SEQUENCE_RUNNING) {
            request->error = *cause;
            request->abandoned = true;
            roster_end_sequence(roster, sequence);
        }
    }
}

void roster_step_returned(struct roster *roster, struct sequence *sequence)
{
    if (sequence->progress.open_steps == 0 && sequence->seat.state == SEQUENCE_DRAINING)
        retire(roster, sequence);
}

void roster_share_prompt(struct roster *roster, struct sequence *leader,
                         const struct snapshot *snapshot)
{
    struct request *request = leader->request;
    const struct page_groups *groups = &roster->limits.groups;
    request->roster.leader = NULL;
    if (request->roster.waiting_count == 0 || (groups->state_pages > 0 && !snapshot))
        return;
    uint32_t shared = request_shared_tokens(request);
    struct page_table *prompt = page_table_new(roster->pool, groups, pages_for(shared));
    request->roster.pages_wanted = 0;
    request->roster.shared_prompt = prompt;
    if (prompt)
        page_table_share(prompt, leader->seat.table, pages_for(shared), shared);
    if (prompt && snapshot)
        page_table_set_origin(prompt, snapshot->pages, snapshot->end);
}

static bool shares_prompt(struct request *request, const void *context)
{
    (void)context;
    return request->roster.shared_prompt != NULL;
}

bool roster_unshare_parked(struct roster *roster)
{
    struct request *request = TAILQ_FIRST(&roster->parked);
    if (!request || !request->roster.shared_prompt)
        return false;
    leave_line(roster, request);
    unshare_prompt(request);
    join_line(roster, request);
    return true;
}

bool roster_unshare_all(struct roster *roster)
{
    bool found = false;
    while (roster_unshare_parked(roster))
        found = true;
    struct request *request;
    while ((request = fair_queue_first(&roster->queue, LANES_IN_TURN, shares_prompt, NULL))) {
        unshare_prompt(request);
        found = true;
    }
    return found;
}

void roster_reset(struct roster *roster)
{
    while (roster->seated_count > 0) {
        struct sequence *sequence = roster->seated[roster->seated_count - 1];
        progress_forget(&sequence->progress);
        if (sequence->seat.state == SEQUENCE_DRAINING)
            retire(roster, sequence);
        else
            roster_preempt(roster, sequence);
    }
    roster_unshare_all(roster);
    page_pool_reset(roster->pool);
    roster->adapters = (struct adapter_slots){.count = roster->adapters.count};
}

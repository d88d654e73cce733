#include "runtime/engine/batcher/batcher.h"

#include "base/invariant.h"
#include "runtime/engine/batcher/state.h"
#include "runtime/engine/roster/recovery.h"

struct batcher *batcher_new(const struct step_limits *limits, const struct speculation *speculation,
                            const struct batcher_hooks *hooks, struct outbox *outbox,
                            struct error *err)
{
    SCOPED(batcher) *batcher = calloc(1, sizeof *batcher);
    if (!batcher) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    batcher->hooks = *hooks;
    TAILQ_INIT(&batcher->open);
    TAILQ_INIT(&batcher->lingering);
    batcher->roster = roster_new(limits, err);
    if (!batcher->roster)
        return NULL;
    batcher->output = (struct output){.roster = batcher->roster, .outbox = outbox};
    batcher->speculator = speculator_new(batcher->roster, speculation, err);
    if (!batcher->speculator)
        return NULL;
    batcher->scheduler.roster = batcher->roster;
    batcher->scheduler.speculator = batcher->speculator;
    if (!open_steps_allocate(&batcher->scheduler.open, limits)) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    batcher->plan = plan_new(&batcher->roster->limits, err);
    return batcher->plan ? MOVE(batcher) : NULL;
}

void batcher_free(struct batcher *batcher)
{
    if (!batcher)
        return;
    plan_free(batcher->plan);
    open_steps_release(&batcher->scheduler.open);
    speculator_free(batcher->speculator);
    roster_free(batcher->roster);
    free(batcher);
}

/* Everybody waits for the suspects' trials, so a suspect's pause has to wait instead. */
static void follow_pause(struct batcher *batcher, struct request *request)
{
    bool wanted = request->wants_pause || request->batcher.held;
    bool put_off =
        wanted && batcher->scheduler.isolating_suspects && recovery_suspects_any(request);
    roster_set_paused(batcher->roster, request, wanted && !put_off);
    batcher->owes_pauses |= put_off;
}

void batcher_add(struct batcher *batcher, struct request *request)
{
    TAILQ_INSERT_TAIL(&batcher->open, request, batcher.link);
    batcher->open_count++;
    roster_add(batcher->roster, request);
    bool is_newcomer = !request->batcher.has_moved || request->batcher.held;
    request->batcher.held = batcher->holds_newcomers && is_newcomer;
    if (recovery_suspects_any(request))
        batcher->scheduler.isolating_suspects = true;
    follow_pause(batcher, request);
}

static bool can_leave(const struct request *request)
{
    return request->roster.waiting_count > 0 && request->roster.seated_count == 0 &&
           request->batcher.mask_jobs == 0;
}

static bool is_chosen(const struct request *request, const struct withdrawal *withdrawal)
{
    if (!withdrawal->takes_suspects && recovery_suspects_any(request))
        return false;
    return request->input.submitted_at <= withdrawal->submitted_by &&
           (withdrawal->takes_paused || !request->roster.paused);
}

void batcher_withdraw(struct batcher *batcher, const struct withdrawal *withdrawal,
                      struct request_list *withdrawn)
{
    uint32_t sequences_left = withdrawal->most_sequences;
    struct request *next = TAILQ_FIRST(&batcher->open);
    while (next && sequences_left > 0) {
        struct request *request = next;
        next = TAILQ_NEXT(request, batcher.link);
        if (!can_leave(request) || request->sequence_count > sequences_left ||
            !is_chosen(request, withdrawal))
            continue;
        sequences_left -= request->sequence_count;
        roster_withdraw(batcher->roster, request);
        TAILQ_REMOVE(&batcher->open, request, batcher.link);
        batcher->open_count--;
        request->batcher.has_moved = true;
        batcher->counters.moved_requests++;
        TAILQ_INSERT_TAIL(withdrawn, request, link);
    }
}

bool batcher_awaits_masks(const struct batcher *batcher)
{
    const struct request *request;
    TAILQ_FOREACH (request, &batcher->open, batcher.link) {
        if (request->batcher.mask_jobs > 0)
            return true;
    }
    return false;
}

bool batcher_tries_suspects(const struct batcher *batcher)
{
    return batcher->scheduler.isolating_suspects;
}

void batcher_fail_abandoned(struct batcher *batcher, const struct error *cause)
{
    struct request *request;
    TAILQ_FOREACH (request, &batcher->open, batcher.link) {
        if (request->abandoned)
            roster_fail_request(batcher->roster, request, cause);
        else if (request->wants_abort)
            roster_fail_request(batcher->roster, request, &(struct error){.code = ERROR_NONE});
    }
}

void batcher_follow_pauses(struct batcher *batcher)
{
    batcher->owes_pauses = false;
    struct request *request;
    TAILQ_FOREACH (request, &batcher->open, batcher.link)
        follow_pause(batcher, request);
}

static void set_all_held(struct batcher *batcher, bool held)
{
    struct request *request;
    TAILQ_FOREACH (request, &batcher->open, batcher.link)
        request->batcher.held = held;
    batcher_follow_pauses(batcher);
}

void batcher_hold(struct batcher *batcher, enum hold hold)
{
    batcher->holds_newcomers |= hold != HOLD_NOBODY;
    if (hold == HOLD_ALL)
        set_all_held(batcher, true);
}

void batcher_release(struct batcher *batcher)
{
    batcher->holds_newcomers = false;
    set_all_held(batcher, false);
}

bool batcher_is_settled(const struct batcher *batcher)
{
    const struct request *request;
    TAILQ_FOREACH (request, &batcher->open, batcher.link) {
        if (!request->batcher.held || !request->roster.paused)
            return false;
    }
    return batcher_open_steps(batcher) == 0;
}

void batcher_clear_cache(struct batcher *batcher)
{
    page_pool_withdraw_all(batcher->roster->pool);
}

void batcher_fail_all(struct batcher *batcher, const struct error *cause)
{
    struct request *request;
    TAILQ_FOREACH (request, &batcher->open, batcher.link)
        roster_fail_request(batcher->roster, request, cause);
}

static void close_request(struct batcher *batcher, struct request *request, double now)
{
    TAILQ_REMOVE(&batcher->open, request, batcher.link);
    batcher->open_count--;
    if (!request->batcher.started)
        batcher->hooks.dequeued(batcher->hooks.context, request);
    if (request->error.code == ERROR_NONE)
        output_finish_rest(&batcher->output, request, now);
    request->batcher.ended_at = now;
}

void batcher_finish_requests(struct batcher *batcher, double now)
{
    for (struct request *request; (request = roster_take_ended(batcher->roster));) {
        close_request(batcher, request, now);
        TAILQ_INSERT_TAIL(&batcher->lingering, request, link);
    }
    struct request *next = TAILQ_FIRST(&batcher->lingering);
    while (next) {
        struct request *request = next;
        next = TAILQ_NEXT(request, link);
        if (request->batcher.mask_jobs == 0) {
            TAILQ_REMOVE(&batcher->lingering, request, link);
            batcher->hooks.ended(batcher->hooks.context, request);
            outbox_add_done(batcher->output.outbox, request);
        }
    }
}

void batcher_forget_workers(struct batcher *batcher)
{
    scheduler_reset(&batcher->scheduler);
    batcher_follow_pauses(batcher);
    batcher->unsampled = NULL;
}

bool batcher_recover(struct batcher *batcher, const struct error *cause)
{
    bool convicted = recovery_blame(batcher->roster, cause);
    batcher_forget_workers(batcher);
    return convicted;
}

void batcher_name_weights(struct batcher *batcher, uint64_t weights)
{
    /* No page that other weights wrote may be read. */
    assert(page_pool_cached(batcher->roster->pool) == 0 && batcher->roster->seated_count == 0);
    batcher->output.weights = weights;
}

void batcher_read_statistics(const struct batcher *batcher, struct engine_statistics *statistics)
{
    const struct roster *roster = batcher->roster;
    *statistics = batcher->counters;
    statistics->running_requests = roster->seated_requests;
    statistics->waiting_requests = batcher->open_count - roster->seated_requests;
    statistics->paused_requests = roster->paused_requests;
    statistics->page_count = roster->limits.page_count;
    statistics->live_pages = roster->limits.page_count - page_pool_available(roster->pool);
    statistics->cached_pages = page_pool_cached(roster->pool);
    statistics->generated_tokens = batcher->output.generated_tokens;
    statistics->preemptions = batcher->scheduler.preemptions;
}

const struct roster *batcher_roster(const struct batcher *batcher)
{
    return batcher->roster;
}

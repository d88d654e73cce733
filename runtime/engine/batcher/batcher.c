#include "runtime/engine/batcher/batcher.h"

#include "base/invariant.h"
#include "runtime/engine/batcher/exports.h"
#include "runtime/engine/batcher/output.h"
#include "runtime/engine/batcher/plan.h"
#include "runtime/engine/request/thinking_budget.h"
#include "runtime/engine/request/token_filter.h"
#include "runtime/engine/roster/recovery.h"
#include "runtime/engine/schedule/scheduler.h"
#include "runtime/model/adapter.h"

struct batcher {
    struct batcher_hooks hooks;
    struct roster *roster;
    struct speculator *speculator;
    struct scheduler scheduler;
    struct plan *plan;
    struct output output;
    struct scheduled_step *unsampled; /* The newest step, between its two frames. */
    struct request_list open;         /* Every request that the roster has not let go of. */
    uint32_t open_count;
    bool owes_pauses;
    bool holds_newcomers;
    struct request_list lingering; /* Over, but a mask thread may still be using them. */
    struct engine_statistics counters;
};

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

static void ask_for_mask(struct batcher *batcher, const struct step_part *part)
{
    struct sequence *sequence = part->sequence;
    assert(part->doubt == 0);
    sequence->mask_state = MASK_COMING;
    sequence->walk.count = part->draft_count;
    for (uint32_t i = 0; i < part->draft_count; i++)
        sequence->walk.drafts[i] = part->drafts[i];
    if (batcher->hooks.want_mask(batcher->hooks.context, sequence)) {
        sequence->request->batcher.mask_jobs++;
        return;
    }
    struct error err;
    (void)error_out_of_memory(&err);
    roster_fail_request(batcher->roster, sequence->request, &err);
}

void batcher_mask_done(struct batcher *batcher, struct sequence *sequence,
                       const struct error *failure)
{
    assert(sequence->mask_state == MASK_COMING);
    sequence->request->batcher.mask_jobs--;
    if (failure)
        roster_fail_request(batcher->roster, sequence->request, failure);
    else
        sequence->mask_state = MASK_READY;
}

static void start_request(struct batcher *batcher, struct request *request, double now)
{
    request->batcher.started = true;
    request->batcher.scheduled_at = now;
    batcher->counters.prompt_tokens += request->input.prompt_count;
    if (request->input.scope.enabled) {
        batcher->counters.prefix_queried_tokens += request->input.prompt_count;
        batcher->counters.prefix_hit_tokens += request->roster.cached_tokens;
    }
    batcher->hooks.dequeued(batcher->hooks.context, request);
}

static void count_step(struct engine_statistics *counters, uint32_t rows)
{
    if (rows == 0)
        return;
    uint32_t bucket = 0;
    while (bucket < STEP_ROW_BUCKETS - 1 && rows > 1U << bucket)
        bucket++;
    counters->steps_by_rows[bucket]++;
    counters->step_rows += rows;
}

static bool wants_masks(const struct sequence *sequence)
{
    return sequence->request->input.grammar && sequence->seat.state == SEQUENCE_RUNNING;
}

/* Only once a step has them, because its drafts decide which masks are needed. */
static void ask_for_masks(struct batcher *batcher, const struct scheduled_step *step)
{
    for (uint32_t i = 0; i < step->part_count; i++) {
        const struct sequence *sequence = step->parts[i].sequence;
        if (wants_masks(sequence) && sequence->mask_state == MASK_UNASKED)
            ask_for_mask(batcher, &step->parts[i]);
    }
}

const struct batch *batcher_next_batch(struct batcher *batcher, double now)
{
    if (batcher->owes_pauses)
        batcher_follow_pauses(batcher);
    struct scheduled_step *step =
        batcher->unsampled ? NULL : scheduler_open_step(&batcher->scheduler);
    if (!step)
        return NULL;
    batcher->unsampled = step;
    count_step(&batcher->counters, step->row_count);
    exports_choose(step);
    const struct batch *batch = plan_batch(batcher->plan, step, batcher->roster->pool);
    for (uint32_t i = 0; i < step->part_count; i++) {
        struct sequence *sequence = step->parts[i].sequence;
        if (!sequence->request->batcher.started)
            start_request(batcher, sequence->request, now);
    }
    ask_for_masks(batcher, step);
    return batch;
}

const struct adapter *batcher_next_adapter(struct batcher *batcher, uint32_t *slot)
{
    const struct scheduled_step *step = batcher->unsampled;
    for (uint32_t i = 0; i < step->part_count; i++) {
        const struct sequence *sequence = step->parts[i].sequence;
        *slot = sequence->seat.adapter;
        if (adapter_slots_begin_writing(&batcher->roster->adapters, *slot))
            return sequence->request->input.adapter;
    }
    return NULL;
}

/* Those that wait will have the workers try again. */
void batcher_lose_adapter(struct batcher *batcher, const struct digest *digest,
                          const struct error *cause)
{
    adapter_slots_forget(&batcher->roster->adapters, digest);
    struct request *request;
    TAILQ_FOREACH (request, &batcher->open, batcher.link) {
        const struct adapter *adapter = request->input.adapter;
        if (adapter && request->roster.seated_count > 0 && digest_equal(&adapter->digest, digest))
            roster_fail_request(batcher->roster, request, cause);
    }
}

static bool needs_earlier_results(const struct step_part *part)
{
    const struct sequence *sequence = part->sequence;
    const struct request_input *input = &sequence->request->input;
    if (sequence->progress.pending_draws == 1 + part->draft_count)
        return false;
    uint32_t position = step_part_plain_end(part);
    return input->grammar || thinking_budget_may_bind(sequence) ||
           token_filter_follows_tokens(input->filter) ||
           request_input_is_early(input, position) !=
               request_input_is_early(input, position - part->doubt);
}

enum sampling_need batcher_sampling_need(const struct batcher *batcher)
{
    const struct scheduled_step *step = batcher->unsampled;
    if (!step)
        return SAMPLING_SENT;
    enum sampling_need need = SAMPLING_NEEDS_NOTHING;
    for (uint32_t i = 0; i < step->part_count; i++) {
        const struct sequence *sequence = step->parts[i].sequence;
        if (!step->parts[i].draws || sequence->seat.state != SEQUENCE_RUNNING)
            continue;
        if (needs_earlier_results(&step->parts[i]))
            return SAMPLING_NEEDS_RESULTS;
        if (wants_masks(sequence) && sequence->mask_state != MASK_READY)
            need = SAMPLING_NEEDS_MASKS;
    }
    return need;
}

const struct sampling *batcher_next_sampling(struct batcher *batcher)
{
    struct scheduled_step *step = MOVE(batcher->unsampled);
    for (uint32_t i = 0; i < step->part_count; i++) {
        const struct sequence *sequence = step->parts[i].sequence;
        bool late = sequence->request->input.grammar && sequence->mask_state != MASK_READY;
        bool runs = sequence->seat.state == SEQUENCE_RUNNING;
        if (step->parts[i].draws && (late || !runs)) {
            open_steps_skip_draw(&step->parts[i]);
            batcher->counters.late_masks += runs;
        }
    }
    return plan_sampling(batcher->plan, step);
}

static void count_drafts(struct engine_statistics *counters, const struct step_part *part)
{
    counters->draft_chains += part->draft_count > 0;
    counters->draft_tokens += part->draft_count;
    counters->accepted_tokens += part->accepted;
    for (uint32_t place = 0; place < part->accepted; place++)
        counters->accepted_by_place[place]++;
}

static void apply_part(struct batcher *batcher, struct step_part *part,
                       const struct output_result *results, const float *exports, double now)
{
    output_apply(&batcher->output, part, results, exports, now);
    if (!part->proven || !step_part_brings_token(part))
        return;
    part->sequence->mask_state = MASK_UNASKED;
    speculator_learn(batcher->speculator, part, &results[step_part_first_draw(part)]);
    count_drafts(&batcher->counters, part);
}

bool batcher_apply_results(struct batcher *batcher, const struct output_result *results,
                           const float *exports, double now)
{
    struct scheduled_step *step = open_steps_oldest(&batcher->scheduler.open);
    assert(step != batcher->unsampled);
    bool progress = false;
    uint32_t first_result = 0;
    for (uint32_t i = 0; i < step->part_count; i++) {
        struct step_part *part = &step->parts[i];
        if (part->output_count == 0 && part->export_count == 0)
            continue;
        apply_part(batcher, part, &results[first_result], exports, now);
        if (part->export_count > 0)
            exports += (size_t)part->export_count * batcher->roster->limits.export_width;
        first_result += part->output_count;
        progress |= part->proven;
    }
    open_steps_close(&batcher->scheduler.open, batcher->roster);
    if (batcher->unsampled)
        ask_for_masks(batcher, batcher->unsampled);
    return progress;
}

uint32_t batcher_open_steps(const struct batcher *batcher)
{
    return batcher->scheduler.open.count;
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

/* A step's way through the batcher: its forward frame, its masks, its sampling frame, its results.
 */
#include "base/invariant.h"
#include "runtime/engine/batcher/exports.h"
#include "runtime/engine/batcher/state.h"
#include "runtime/engine/request/thinking_budget.h"
#include "runtime/engine/request/token_filter.h"
#include "runtime/model/adapter.h"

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

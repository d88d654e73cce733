/* Unless the length of drafts is fixed, the aim is the most tokens for the time. A step takes the
 * time of `free_rows` plus its rows, so a draft gets a row if its chance is above the step's tokens
 * for each unit of time. That is nearly any draft for one stream, and nearly none for hundreds. */
#include "runtime/engine/schedule/speculator.h"

#include <math.h>

#include "runtime/engine/cache/page_table.h"
#include "runtime/engine/drafts/drafters.h"
#include "runtime/engine/request/thinking_budget.h"
#include "runtime/engine/request/token_filter.h"

enum {
    PROBE_INTERVAL = 64, /* In steps. A drafter that has been silenced is tried so often. */
    /* A draft's row reads the cache again, which at so many tokens costs as much as the row. */
    COSTLY_CONTEXT = 8192,
};

static const float LEAST_CHANCE = 0.1F;

struct speculator {
    const struct roster *roster;
    struct speculation speculation;
    struct drafters *drafters;
    struct draft_offer *offers; /* For each part of the newest step. */
    uint32_t silent_steps;
};

/* What a step is expected to bring and to take. */
struct yield {
    float tokens;
    float time;
};

struct speculator *speculator_new(const struct roster *roster,
                                  const struct speculation *speculation, struct error *err)
{
    SCOPED(speculator) *speculator = calloc(1, sizeof *speculator);
    if (speculator)
        speculator->offers = calloc(roster->limits.max_sequences, sizeof *speculator->offers);
    if (!speculator || !speculator->offers) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    assert(speculation->max_drafts <= roster->limits.max_drafts);
    speculator->roster = roster;
    speculator->speculation = *speculation;
    speculator->drafters = drafters_new(&roster->limits, &speculator->speculation, err);
    return speculator->drafters ? MOVE(speculator) : NULL;
}

void speculator_free(struct speculator *speculator)
{
    if (!speculator)
        return;
    drafters_free(speculator->drafters);
    free(speculator->offers);
    free(speculator);
}

/* Such a filter needs each token before it can rule on the next. */
static bool can_ever_draft(const struct step_part *part)
{
    return part->draws && !token_filter_follows_tokens(part->sequence->request->input.filter);
}

/* Whether the masks for the part's draws are still to be asked for, and so can follow drafts. */
static bool masks_can_follow(const struct sequence *sequence)
{
    return !sequence->request->input.grammar || sequence->mask_state == MASK_UNASKED ||
           sequence->progress.pending_draws > 1;
}

static uint32_t most_drafts(const struct speculator *speculator, const struct step_part *part)
{
    const struct sequence *sequence = part->sequence;
    const struct request_input *input = &sequence->request->input;
    bool decodes = part->end - part->start == 1 && part->start >= input->prompt_count;
    if (!decodes || !can_ever_draft(part) || sequence->progress.needs_reset ||
        !masks_can_follow(sequence))
        return 0;
    uint32_t to_go = input->prompt_count + input->max_tokens - 1 - part->end;
    uint32_t most = MIN(to_go, thinking_budget_free_draws(sequence));
    return MIN(most, speculator->speculation.max_drafts);
}

/* Makes the part's tables cover so many positions past its rows, if the pool can spare the pages.
 */
static bool claim_more(const struct step_part *part, uint32_t positions, uint32_t reserved_pages)
{
    struct page_table *table = part->sequence->seat.table;
    uint32_t missing = page_table_missing(table, part->end + positions);
    if (missing > 0 && page_pool_available(table->pool) < missing + reserved_pages)
        return false;
    page_table_claim(table, part->end, part->end + positions,
                     request_shared_tokens(part->sequence->request));
    return true;
}

static struct yield plain_yield(const struct speculator *speculator,
                                const struct scheduled_step *step)
{
    float streams = (float)step->part_count;
    return (struct yield){streams, speculator->speculation.free_rows + streams};
}

static float row_time(const struct step_part *part)
{
    return 1 + (float)part->start / COSTLY_CONTEXT;
}

static bool pays(struct yield yield, const struct step_part *part, float chance)
{
    return chance >= LEAST_CHANCE && chance * yield.time > yield.tokens * row_time(part);
}

static void count_row(struct yield *yield, const struct step_part *part, float chance)
{
    yield->tokens += chance;
    yield->time += row_time(part);
}

static uint32_t rows_left(const struct step_limits *limits, const struct scheduled_step *step)
{
    uint32_t outputs = 0;
    for (uint32_t i = 0; i < step->part_count; i++)
        outputs += step->parts[i].output_count;
    return MIN(limits->max_rows - step->row_count, limits->max_outputs - outputs);
}

static void add_draft(struct scheduled_step *step, struct step_part *part,
                      const struct draft_offer *offer)
{
    part->end++;
    part->output_count++;
    part->draft_count++;
    part->drafts = offer->tokens;
    part->is_guessed = offer->is_guessed;
    progress_add_draft(&part->sequence->progress);
    step->row_count++;
    step->draft_count++;
}

/* Everybody's first draft goes before anybody's second. */
static void add_drafts(struct speculator *speculator, struct scheduled_step *step,
                       uint32_t reserved_pages)
{
    for (uint32_t i = 0; i < step->part_count; i++) {
        const struct step_part *part = &step->parts[i];
        uint32_t most = most_drafts(speculator, part);
        speculator->offers[i] = most > 0
                                    ? drafters_offer(speculator->drafters, part->sequence, most)
                                    : (struct draft_offer){0};
    }
    struct yield yield = plain_yield(speculator, step);
    uint32_t room = rows_left(&speculator->roster->limits, step);
    for (uint32_t place = 0; place < speculator->speculation.max_drafts; place++) {
        for (uint32_t i = 0; i < step->part_count && step->draft_count < room; i++) {
            struct step_part *part = &step->parts[i];
            const struct draft_offer *offer = &speculator->offers[i];
            if (part->draft_count < place || offer->count <= place)
                continue;
            float chance = offer->chances[place];
            bool is_wanted = speculator->speculation.is_fixed || pays(yield, part, chance);
            if (is_wanted && claim_more(part, 1, reserved_pages)) {
                add_draft(step, part, offer);
                count_row(&yield, part, chance);
            }
        }
    }
}

/* The depth at which the next step, with the same streams, would do best. */
static uint32_t best_depth(const struct speculator *speculator, const struct scheduled_step *step,
                           uint32_t most)
{
    const struct speculation *speculation = &speculator->speculation;
    struct yield yield = plain_yield(speculator, step);
    float best_speed = yield.tokens / yield.time;
    uint32_t best = 0;
    for (uint32_t depth = 1; depth <= most; depth++) {
        for (uint32_t i = 0; i < step->part_count; i++) {
            const struct step_part *part = &step->parts[i];
            float rate = drafters_slot_rate(speculator->drafters, part->sequence);
            float chance = powf(rate, (float)depth);
            if (can_ever_draft(part) && pays(yield, part, chance))
                count_row(&yield, part, chance);
        }
        float drafting =
            speculation->drafter_cost + (float)depth * speculation->drafter_cost_per_draft;
        float speed = yield.tokens / (yield.time * (1 + drafting));
        if (speed > best_speed) {
            best_speed = speed;
            best = depth;
        }
    }
    return best;
}

static uint32_t choose_depth(struct speculator *speculator, const struct scheduled_step *step)
{
    const struct step_limits *limits = &speculator->roster->limits;
    uint32_t rows_each = MIN(limits->max_rows, limits->max_outputs) / step->part_count;
    uint32_t most = MIN(speculator->speculation.max_drafts, rows_each - 1);
    if (speculator->speculation.is_fixed)
        return most;
    if (!drafters_slot_is_proven(speculator->drafters))
        most = MIN(most, 1);
    uint32_t depth = best_depth(speculator, step, most);
    if (depth == 0 && ++speculator->silent_steps < PROBE_INTERVAL)
        return 0;
    speculator->silent_steps = 0;
    return MIN(MAX(depth, 1), most);
}

static void add_reaches(const struct speculator *speculator, struct scheduled_step *step,
                        uint32_t depth, uint32_t reserved_pages)
{
    for (uint32_t i = 0; i < step->part_count; i++) {
        struct step_part *part = &step->parts[i];
        bool fits = part->end + depth + 1 <= speculator->roster->limits.max_context;
        if (depth > 0 && can_ever_draft(part) && fits &&
            claim_more(part, depth + 1, reserved_pages)) {
            part->reach = depth + 1;
            step->draft_depth = depth;
        }
        progress_note_slot_drafts(&part->sequence->progress, part->reach > 0 ? depth : 0);
    }
}

void speculator_extend(struct speculator *speculator, struct scheduled_step *step,
                       uint32_t reserved_pages)
{
    const struct speculation *speculation = &speculator->speculation;
    if (speculation->max_drafts == 0 || step->part_count == 0)
        return;
    for (uint32_t i = 0; i < step->part_count; i++) {
        if (step->parts[i].is_first)
            drafters_begin(speculator->drafters, step->parts[i].sequence);
    }
    /* A prompt's rows all count, so no draft is worth as much. */
    bool drafts = speculation->is_fixed || step->row_count == step->part_count;
    if (drafts)
        add_drafts(speculator, step, reserved_pages);
    if (speculation->has_drafter)
        add_reaches(speculator, step, drafts ? choose_depth(speculator, step) : 0, reserved_pages);
}

bool speculator_awaits(const struct speculator *speculator, const struct scheduled_step *step)
{
    return step->draft_count > 0 && !speculator->speculation.overlaps_steps;
}

void speculator_learn(struct speculator *speculator, const struct step_part *part,
                      const struct output_result *result)
{
    if (speculator->speculation.has_drafter)
        drafters_note_slot(speculator->drafters, part->sequence, result->drafts,
                           part->reach > 0 ? part->reach - 1 : 0);
}

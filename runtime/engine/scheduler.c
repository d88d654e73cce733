/* A step is filled in three rounds: one row for each stream, then chunks of the prompts that have
 * begun, then newcomers.
 *
 * Nobody is pre-empted while a step is in flight. The scheduler lets the step return first, which
 * idles the device for a moment but means that a waiting sequence never has a result on its way. */
#include "runtime/engine/scheduler.h"

#include "runtime/engine/admission.h"
#include "runtime/engine/prefix_reuse.h"
#include "runtime/engine/recovery.h"

enum {
    PREFILL_SHARE = 4,   /* Beside streams, prompts get this fraction of the row budget. */
    ROW_TILE = 256,      /* Products are fastest at multiples of this many rows. */
    PATIENCE_STEPS = 32, /* After so many, a crowded-out client takes a slot from the heaviest. */
};

struct scheduler {
    struct roster *roster;
    struct scheduled_step steps[MAX_STEPS_IN_FLIGHT];
    uint32_t oldest;
    uint32_t open_count;
    uint32_t blocked_steps; /* In a row, whose newcomer lacked a slot or pages. */
    bool trials;            /* Suspects are being run alone. */
    uint64_t preemptions;
};

/* What the step being filled has left. */
struct budget {
    uint32_t rows;
    uint32_t spare_rows; /* Beyond a whole number of tiles: only for finishing the last prompt. */
    uint32_t outputs;
    uint32_t history;
};

struct scheduler *scheduler_new(struct roster *roster, struct error *err)
{
    const struct engine_limits *limits = &roster->limits;
    SCOPED(scheduler) *scheduler = calloc(1, sizeof *scheduler);
    bool allocated = scheduler != NULL;
    for (int i = 0; allocated && i < MAX_STEPS_IN_FLIGHT; i++) {
        struct scheduled_step *step = &scheduler->steps[i];
        step->parts = calloc(limits->slot_count, sizeof *step->parts);
        step->copies = calloc(limits->slot_count, limits->groups.count * sizeof *step->copies);
        allocated = step->parts && step->copies;
    }
    if (!allocated) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    scheduler->roster = roster;
    return MOVE(scheduler);
}

void scheduler_free(struct scheduler *scheduler)
{
    if (!scheduler)
        return;
    for (int i = 0; i < MAX_STEPS_IN_FLIGHT; i++) {
        free(scheduler->steps[i].parts);
        free(scheduler->steps[i].copies);
    }
    free(scheduler);
}

/* The rows up to the sequence's next draw. The token that ends it by length is never computed. */
static uint32_t rows_wanted(const struct sequence *sequence)
{
    const struct request *request = sequence->request;
    bool lacks_mask = sequence->awaits_redo && sequence->mask_state != MASK_READY;
    if (sequence->state != SEQUENCE_RUNNING || lacks_mask)
        return 0;
    uint32_t last_input = request->prompt_count + request->max_tokens - 1;
    return MIN(sequence_length(sequence) + sequence->pending_draws, last_input) - sequence->planned;
}

/* Adds as many of the wanted rows as the budget allows. Returns whether that was all of them. */
static bool add_part(struct scheduled_step *step, struct budget *budget, struct sequence *sequence,
                     uint32_t wanted)
{
    const struct request *request = sequence->request;
    uint32_t start = sequence->planned;
    uint32_t goal = start + wanted;
    uint32_t first_output = request_is_scoring(request) ? MAX(start, request->scored) : goal - 1;
    uint32_t history = sequence->needs_reset && request->max_tokens > 0 ? goal : 0;

    uint32_t end = MIN(goal, MIN(start + budget->rows, first_output + budget->outputs));
    if (end == goal && history > budget->history)
        end--;
    if (end == start)
        return false;

    struct step_part *part = &step->parts[step->part_count++];
    *part = (struct step_part){
        .sequence = sequence,
        .start = start,
        .end = end,
        .output_count = end > first_output ? end - first_output : 0,
        .draws = end == goal && request->max_tokens > 0,
    };
    step->row_count += end - start;
    budget->rows -= end - start;
    budget->outputs -= part->output_count;
    budget->history -= part->draws ? history : 0;
    return end == goal;
}

/* A prompt that is cut short uses up the budget, so that none overtakes it. */
static void add_prompt(const struct roster *roster, struct scheduled_step *step,
                       struct budget *budget, struct sequence *sequence, uint32_t wanted)
{
    if (roster->queue.length == 0 && wanted > budget->rows &&
        wanted <= budget->rows + budget->spare_rows) {
        budget->rows += budget->spare_rows;
        budget->spare_rows = 0;
    }
    if (!add_part(step, budget, sequence, wanted))
        *budget = (struct budget){0};
}

/* Keeps the gaps between the streams' tokens short, and the step a whole number of tiles. */
static void limit_prompt_rows(struct budget *budget, bool has_streams, uint32_t max_rows)
{
    uint32_t stream_rows = max_rows - budget->rows;
    if (has_streams)
        budget->rows = MIN(budget->rows, MAX(max_rows / PREFILL_SHARE, 1));
    uint32_t excess = (stream_rows + budget->rows) % ROW_TILE;
    if (excess <= budget->rows / 2) {
        budget->rows -= excess;
        budget->spare_rows = excess;
    }
}

/* The first two rounds. Changes no sequence, and returns the pages that the step would take. */
static uint32_t draft_seated(const struct roster *roster, struct scheduled_step *step,
                             struct budget *budget)
{
    const struct engine_limits *limits = &roster->limits;
    *step = (struct scheduled_step){.parts = step->parts, .copies = step->copies};
    *budget = (struct budget){
        .rows = limits->max_rows,
        .outputs = limits->max_outputs,
        .history = limits->max_history,
    };
    bool masks_are_late = false;
    for (uint32_t i = 0; i < roster->seated_count; i++) {
        struct sequence *sequence = roster->seated[i];
        if (rows_wanted(sequence) == 1)
            add_part(step, budget, sequence, 1);
        masks_are_late |= sequence->state == SEQUENCE_RUNNING && sequence->awaits_redo;
    }
    limit_prompt_rows(budget, step->part_count > 0 || masks_are_late, limits->max_rows);
    for (uint32_t i = 0; i < roster->seated_count; i++) {
        uint32_t wanted = rows_wanted(roster->seated[i]);
        if (wanted > 1)
            add_prompt(roster, step, budget, roster->seated[i], wanted);
    }

    uint32_t pages = 0;
    for (uint32_t i = 0; i < step->part_count; i++)
        pages += page_table_missing(step->parts[i].sequence->table, step->parts[i].end);
    return pages;
}

static void commit_part(const struct step_part *part)
{
    struct sequence *sequence = part->sequence;
    page_table_extend(sequence->table, part->end);
    sequence->planned = part->end;
    sequence->open_steps++;
    sequence->pending_draws += part->draws;
    sequence->awaits_redo = false;
}

static struct sequence *first_waiting(struct request *request, bool suspects_only)
{
    for (uint32_t choice = 0; choice < request->sequence_count; choice++) {
        struct sequence *sequence = &request->sequences[choice];
        if (sequence->state == SEQUENCE_WAITING && (!suspects_only || recovery_suspects(sequence)))
            return sequence;
    }
    return NULL;
}

static bool has_no_leader(struct request *request)
{
    return request->leader == NULL;
}

static bool has_waiting_suspect(struct request *request)
{
    return first_waiting(request, true) != NULL;
}

static struct sequence *next_newcomer(const struct scheduler *scheduler)
{
    const struct roster *roster = scheduler->roster;
    if (scheduler->trials && roster->seated_count > 0)
        return NULL;
    struct request *request =
        fair_queue_first(&roster->queue, scheduler->trials ? has_waiting_suspect : has_no_leader);
    return request ? first_waiting(request, scheduler->trials) : NULL;
}

static bool seat(struct roster *roster, struct sequence *sequence, struct scheduled_step *step)
{
    if (admission_try(roster, sequence, step))
        return true;
    /* In an empty pool anything fits. */
    return roster->seated_count == 0 && roster_unshare_all(roster) &&
           admission_try(roster, sequence, step);
}

static bool can_begin(const struct budget *budget, const struct sequence *sequence)
{
    uint32_t history = request_has_penalty(sequence->request) ? sequence_length(sequence) : 0;
    return budget->rows > 0 && budget->outputs > 0 && history <= budget->history;
}

/* The third round. Nobody overtakes a newcomer that does not fit, or it might wait for ever. */
static void admit_newcomers(struct scheduler *scheduler, struct scheduled_step *step,
                            struct budget *budget)
{
    struct roster *roster = scheduler->roster;
    for (struct sequence *sequence; (sequence = next_newcomer(scheduler));) {
        bool has_slot = roster->seated_count < roster->limits.slot_count;
        if (has_slot && !can_begin(budget, sequence))
            return;
        if (!has_slot || !seat(roster, sequence, step)) {
            scheduler->blocked_steps += step->part_count > 0;
            return;
        }
        scheduler->blocked_steps = 0;
        add_prompt(roster, step, budget, sequence, rows_wanted(sequence));
        commit_part(&step->parts[step->part_count - 1]);
    }
    scheduler->blocked_steps = 0;
}

/* The youngest sequence of the client that holds most slots. So the oldest of all goes last. */
static struct sequence *choose_victim(const struct roster *roster)
{
    struct sequence *victim = roster->seated[0];
    for (uint32_t i = 1; i < roster->seated_count; i++) {
        if (roster->seated[i]->request->lane->seats >= victim->request->lane->seats)
            victim = roster->seated[i];
    }
    return victim;
}

/* Whether someone must give up a slot: a suspect that has been cleared, or a client that has kept
 * another out for too long. */
static bool owes_a_slot(const struct scheduler *scheduler)
{
    const struct roster *roster = scheduler->roster;
    if (roster->seated_count == 0)
        return false;
    if (scheduler->trials)
        return !recovery_suspects(roster->seated[0]);
    if (scheduler->blocked_steps < PATIENCE_STEPS)
        return false;
    const struct sequence *newcomer = next_newcomer(scheduler);
    return newcomer &&
           newcomer->request->lane->seats + 1 < choose_victim(roster)->request->lane->seats;
}

static void preempt_one(struct scheduler *scheduler)
{
    roster_preempt(scheduler->roster, choose_victim(scheduler->roster));
    scheduler->preemptions++;
}

static bool suspects_remain(const struct roster *roster)
{
    return (roster->seated_count > 0 && recovery_suspects(roster->seated[0])) ||
           fair_queue_first(&roster->queue, has_waiting_suspect);
}

/* Drafts until the pool can pay for the draft. False if that has to wait for the open step. */
static bool make_room(struct scheduler *scheduler, struct scheduled_step *step,
                      struct budget *budget)
{
    struct roster *roster = scheduler->roster;
    if (owes_a_slot(scheduler)) {
        if (scheduler->open_count > 0)
            return false;
        preempt_one(scheduler);
    }
    while (draft_seated(roster, step, budget) > page_pool_available(roster->pool)) {
        if (scheduler->open_count > 0)
            return false;
        if (roster->seated_count > 1 || !roster_unshare_all(roster))
            preempt_one(scheduler);
    }
    return true;
}

/* Back ends serve the parts of one row with other kernels than the rest. */
static void put_single_rows_first(struct scheduled_step *step)
{
    uint32_t singles = 0;
    for (uint32_t i = 0; i < step->part_count; i++) {
        struct step_part part = step->parts[i];
        if (part.end - part.start == 1) {
            step->parts[i] = step->parts[singles];
            step->parts[singles++] = part;
        }
    }
}

/* Only now, because no sequence may read a page that another writes in the same step. */
static void share_finished_prompts(struct roster *roster, const struct scheduled_step *step)
{
    for (uint32_t i = 0; i < step->part_count; i++) {
        struct sequence *sequence = step->parts[i].sequence;
        const struct request *request = sequence->request;
        if (request->leader == sequence && sequence->planned >= request->prompt_count - 1)
            roster_share_prompt(roster, sequence);
    }
}

struct scheduled_step *scheduler_open_step(struct scheduler *scheduler)
{
    struct roster *roster = scheduler->roster;
    if (scheduler->open_count == MAX_STEPS_IN_FLIGHT)
        return NULL;
    scheduler->trials = scheduler->trials && suspects_remain(roster);

    uint32_t next = (scheduler->oldest + scheduler->open_count) % MAX_STEPS_IN_FLIGHT;
    struct scheduled_step *step = &scheduler->steps[next];
    struct budget budget;
    if (!make_room(scheduler, step, &budget))
        return NULL;
    for (uint32_t i = 0; i < step->part_count; i++)
        commit_part(&step->parts[i]);
    admit_newcomers(scheduler, step, &budget);
    put_single_rows_first(step);
    share_finished_prompts(roster, step);

    /* Wipes alone do not take the second place in flight, which a new request may want. */
    bool wipes_now = scheduler->open_count == 0 && page_pool_wipes_due(roster->pool) > 0;
    if (step->part_count == 0 && !wipes_now)
        return NULL;
    scheduler->open_count++;
    return step;
}

void scheduler_skip_draw(struct step_part *part)
{
    part->skipped = true;
    part->sequence->planned--;
    part->sequence->pending_draws--;
    part->sequence->awaits_redo = true;
}

uint32_t scheduler_open_steps(const struct scheduler *scheduler)
{
    return scheduler->open_count;
}

struct scheduled_step *scheduler_oldest_step(struct scheduler *scheduler)
{
    return &scheduler->steps[scheduler->oldest];
}

static void close_part(struct roster *roster, const struct step_part *part)
{
    struct sequence *sequence = part->sequence;
    sequence->computed = part->end - part->skipped;
    sequence->pending_draws -= part->draws && !part->skipped;
    if (part->proven && !sequence->request->abandoned)
        prefix_reuse_publish(sequence);
    /* From the page's start, because a later hit can only end there and needs its own window. */
    page_table_slide(sequence->table, sequence->computed / PAGE_TOKENS * PAGE_TOKENS);
    roster_step_returned(roster, sequence);
}

void scheduler_close_step(struct scheduler *scheduler)
{
    const struct scheduled_step *step = scheduler_oldest_step(scheduler);
    for (uint32_t i = 0; i < step->copy_count; i++)
        page_pool_release(scheduler->roster->pool, (int32_t)step->copies[i].from);
    for (uint32_t i = 0; i < step->part_count; i++)
        close_part(scheduler->roster, &step->parts[i]);
    scheduler->oldest = (scheduler->oldest + 1) % MAX_STEPS_IN_FLIGHT;
    scheduler->open_count--;
}

void scheduler_reset(struct scheduler *scheduler)
{
    roster_reset(scheduler->roster);
    scheduler->open_count = 0;
    scheduler->blocked_steps = 0;
    scheduler->trials = true;
}

uint64_t scheduler_preemptions(const struct scheduler *scheduler)
{
    return scheduler->preemptions;
}

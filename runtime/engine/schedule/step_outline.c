#include "runtime/engine/schedule/step_outline.h"

#include "base/invariant.h"

enum {
    /* Beside streams, prompts get one of these fractions of the row budget. */
    USUAL_SHARE = 8,
    HURRIED_SHARE = 4,
    LONG_QUEUE = 4, /* So many waiting requests are a backlog, and no mere coincidence. */
    ROW_TILE = 256, /* Products are fastest at multiples of this many rows. */
};

/* The rows up to the sequence's next draw. The token that ends it by length is never computed. */
static uint32_t rows_wanted(const struct sequence *sequence)
{
    const struct request_input *input = &sequence->request->input;
    const struct progress *progress = &sequence->progress;
    bool lacks_mask = progress->awaits_redo && sequence->mask_state != MASK_READY;
    if (sequence->seat.state != SEQUENCE_RUNNING || sequence->request->roster.paused || lacks_mask)
        return 0;
    uint32_t last_input = input->prompt_count + input->max_tokens - !input->pools;
    return MIN(sequence_length(sequence) + progress->pending_draws, last_input) - progress->planned;
}

/* Scoring needs logits from the first position that has no score yet, a draw only at the end. */
static uint32_t first_output_position(const struct sequence *sequence, uint32_t goal)
{
    const struct request *request = sequence->request;
    return request_is_scoring(request) ? MAX(sequence->progress.planned, request->output.scored)
                                       : goal - 1;
}

/* Adds as many of the wanted rows as the budget allows, and returns how many that is. */
static uint32_t add_part(struct step_outline *outline, struct sequence *sequence, uint32_t wanted)
{
    const struct request *request = sequence->request;
    struct step_budget *budget = &outline->budget;
    uint32_t start = sequence->progress.planned;
    uint32_t goal = start + wanted;
    uint32_t first_output = first_output_position(sequence, goal);
    /* The first draw in a slot sends all tokens along, for the penalty counts. */
    uint32_t history = sequence->progress.needs_reset && request->input.max_tokens > 0 ? goal : 0;
    outline->promised_pages +=
        page_table_peak_growth(sequence->seat.table, goal, outline->roster->limits.max_rows);

    uint32_t end = MIN(goal, MIN(start + budget->rows, first_output + budget->outputs));
    if (end == goal && history > budget->history)
        end--; /* The draw waits for another step. */
    if (end == start)
        return 0;

    assert(outline->step->part_count < outline->roster->limits.max_sequences);
    struct step_part *part = &outline->step->parts[outline->step->part_count++];
    *part = (struct step_part){
        .sequence = sequence,
        .start = start,
        .end = end,
        .output_count = end > first_output ? end - first_output : 0,
        .draws = end == goal && request->input.max_tokens > 0,
    };
    budget->rows -= end - start;
    budget->outputs -= part->output_count;
    budget->history -= part->draws ? history : 0;
    return end - start;
}

/* Whatever is added from now on comes off the end of the newest part: see settle_loans. */
static void lend_rows(struct step_outline *outline, uint32_t rows_to_go)
{
    const struct step_part *lender = &outline->step->parts[outline->step->part_count - 1];
    struct step_budget *budget = &outline->budget;
    budget->rows = (lender->end - lender->start) / 2;
    budget->outputs += MIN(lender->output_count, budget->rows);
    outline->longest_newcomer = MIN(outline->longest_newcomer, rows_to_go / 2);
}

static void add_prompt(struct step_outline *outline, struct sequence *sequence, uint32_t wanted)
{
    struct step_budget *budget = &outline->budget;
    uint32_t rows = add_part(outline, sequence, wanted);
    if (rows == 0)
        *budget = (struct step_budget){0}; /* Nobody overtakes a prompt that got nothing. */
    else if (rows < wanted)
        lend_rows(outline, wanted - rows);
}

/* Streams want short gaps between their tokens, and a backlog wants large steps. Stages get smaller
 * chunks, so that several work on one prompt at a time. */
static uint32_t prompts_share(const struct roster *roster, bool has_streams)
{
    if (!has_streams)
        return MIN(roster->limits.stage_count, HURRIED_SHARE);
    return roster->queue.length >= LONG_QUEUE ? HURRIED_SHARE : USUAL_SHARE;
}

/* Also makes the step a whole number of tiles. */
static void limit_prompt_rows(struct step_budget *budget, uint32_t share,
                              const struct step_limits *limits)
{
    uint32_t stream_rows = limits->max_rows - budget->rows;
    if (share > 1)
        budget->rows = MIN(budget->rows, MAX(limits->max_rows / share, 1));
    /* Whole tiles are not worth more than half of the prompts' rows. */
    uint32_t excess = (stream_rows + budget->rows) % ROW_TILE;
    if (excess <= budget->rows / 2)
        budget->rows -= excess;
}

uint32_t step_outline_streams(const struct roster *roster)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < roster->seated_count; i++)
        count += rows_wanted(roster->seated[i]) == 1;
    return count;
}

/* Returns whether there are any, in this step or in others. */
static bool add_streams(struct step_outline *outline)
{
    const struct roster *roster = outline->roster;
    bool is_staged = has_stages(&roster->limits);
    uint32_t streams = is_staged ? step_outline_streams(roster) : 0;
    uint32_t most = is_staged ? DIVIDE_UP(streams, roster->limits.stage_count) : UINT32_MAX;
    for (uint32_t i = 0; i < roster->seated_count && outline->step->part_count < most; i++) {
        struct sequence *sequence = roster->seated[i];
        bool lacks_token = is_staged && sequence->progress.pending_draws > 0;
        if (!lacks_token && rows_wanted(sequence) == 1)
            add_part(outline, sequence, 1);
    }
    return outline->step->part_count > 0 || streams > 0;
}

static bool masks_are_late(const struct roster *roster)
{
    for (uint32_t i = 0; i < roster->seated_count; i++) {
        const struct sequence *sequence = roster->seated[i];
        if (sequence->progress.awaits_redo && sequence->seat.state == SEQUENCE_RUNNING &&
            !sequence->request->roster.paused)
            return true;
    }
    return false;
}

struct step_outline step_outline_begin(const struct roster *roster, struct scheduled_step *step)
{
    const struct step_limits *limits = &roster->limits;
    step->part_count = 0;
    step->row_count = 0;
    step->draft_count = 0;
    step->draft_depth = 0;
    step->copy_count = 0;
    struct step_outline outline = {
        .roster = roster,
        .step = step,
        .budget.rows = limits->max_rows,
        .budget.outputs = limits->max_outputs,
        .budget.history = limits->max_history,
        .longest_newcomer = UINT32_MAX,
    };
    bool has_streams = add_streams(&outline) || masks_are_late(roster);
    limit_prompt_rows(&outline.budget, prompts_share(roster, has_streams), limits);
    for (uint32_t i = 0; i < roster->seated_count; i++) {
        uint32_t wanted = rows_wanted(roster->seated[i]);
        if (wanted > 1)
            add_prompt(&outline, roster->seated[i], wanted);
    }
    return outline;
}

uint32_t step_outline_pages(const struct step_outline *outline)
{
    const struct scheduled_step *step = outline->step;
    uint32_t pages = 0;
    for (uint32_t i = 0; i < step->part_count; i++)
        pages += page_table_missing(step->parts[i].sequence->seat.table, step->parts[i].end);
    return pages;
}

uint32_t step_outline_reserved_pages(const struct step_outline *outline)
{
    const struct roster *roster = outline->roster;
    return outline->promised_pages + roster->seated_count * roster->limits.groups.count / 2;
}

bool step_outline_has_room(const struct step_outline *outline, const struct sequence *newcomer)
{
    const struct step_budget *budget = &outline->budget;
    uint32_t history =
        has_penalty(&newcomer->request->input.sampling) ? sequence_length(newcomer) : 0;
    return budget->rows > 0 && budget->outputs > 0 && history <= budget->history;
}

void step_outline_add(struct step_outline *outline, struct sequence *newcomer)
{
    add_prompt(outline, newcomer, rows_wanted(newcomer));
}

/* Each unfinished prompt gives up as many rows as the parts after it have. */
static void settle_loans(struct scheduled_step *step)
{
    uint32_t later_rows = 0;
    for (uint32_t i = step->part_count; i-- > 0;) {
        struct step_part *part = &step->parts[i];
        if (part->end - part->start < rows_wanted(part->sequence)) {
            part->end -= later_rows;
            part->output_count -= MIN(part->output_count, later_rows);
        }
        later_rows += part->end - part->start;
    }
    step->row_count = later_rows;
}

static void commit_part(struct step_part *part)
{
    struct sequence *sequence = part->sequence;
    assert(sequence->seat.state == SEQUENCE_RUNNING);
    assert(part->start == sequence->progress.planned && part->start < part->end);
    part->is_first = !sequence->progress.has_begun;
    part->doubt = sequence->progress.doubt;
    page_table_claim(sequence->seat.table, step_part_lowest_start(part), part->end,
                     request_shared_tokens(sequence->request));
    part->settled = page_table_advance_state(sequence->seat.table, part->end);
    progress_open_step(&sequence->progress, part->end, part->draws);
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

void step_outline_commit(struct step_outline *outline)
{
    struct scheduled_step *step = outline->step;
    settle_loans(step);
    for (uint32_t i = 0; i < step->part_count; i++)
        commit_part(&step->parts[i]);
    put_single_rows_first(step);
}

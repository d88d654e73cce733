#include "runtime/engine/batcher/plan.h"

#include <string.h>

#include "base/invariant.h"
#include "runtime/engine/cache/page_table.h"
#include "runtime/engine/request/thinking_budget.h"
#include "runtime/engine/request/token_filter.h"

/* Every array has room for the largest step. The system backs only the part that gets used. */
struct plan {
    const struct step_limits *limits;
    struct batch batch;
    uint32_t *wipes;
    struct batch_sequence *sequences;
    int32_t *tokens;
    int32_t *pages;
    uint32_t *output_rows;
    int32_t *guesses;
    uint32_t *export_rows;

    struct sampling sampling;
    struct slot_reset *resets;
    int32_t *history;
    struct output_request *outputs;
    struct logit_edit *edits;
    uint32_t *masks;
};

static bool allocate_arrays(struct plan *plan)
{
    const struct step_limits *limits = plan->limits;
    size_t slots = limits->max_sequences;
    plan->wipes = calloc(limits->page_count, sizeof *plan->wipes);
    plan->sequences = calloc(slots, sizeof *plan->sequences);
    plan->tokens = calloc(limits->max_rows, sizeof *plan->tokens);
    plan->pages = calloc(slots * most_sequence_pages(limits), sizeof *plan->pages);
    plan->output_rows = calloc(limits->max_outputs, sizeof *plan->output_rows);
    plan->guesses = calloc(slots * 2 * MAX_DRAFTS, sizeof *plan->guesses);
    plan->export_rows = calloc(limits->max_rows, sizeof *plan->export_rows);
    plan->resets = calloc(slots, sizeof *plan->resets);
    plan->history = calloc(limits->max_history, sizeof *plan->history);
    plan->outputs = calloc(limits->max_outputs, sizeof *plan->outputs);
    plan->edits = calloc(slots * MAX_EDITS_PER_OUTPUT, sizeof *plan->edits);
    plan->masks =
        calloc((size_t)limits->max_outputs * mask_words(limits->vocabulary), sizeof *plan->masks);
    return plan->wipes && plan->sequences && plan->tokens && plan->pages && plan->output_rows &&
           plan->guesses && plan->export_rows && plan->resets && plan->history && plan->outputs &&
           plan->edits && plan->masks;
}

struct plan *plan_new(const struct step_limits *limits, struct error *err)
{
    SCOPED(plan) *plan = calloc(1, sizeof *plan);
    if (plan)
        plan->limits = limits;
    if (!plan || !allocate_arrays(plan)) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    return MOVE(plan);
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    free(plan->wipes);
    free(plan->sequences);
    free(plan->tokens);
    free(plan->pages);
    free(plan->output_rows);
    free(plan->guesses);
    free(plan->export_rows);
    free(plan->resets);
    free(plan->history);
    free(plan->outputs);
    free(plan->edits);
    free(plan->masks);
    free(plan);
}

static void add_page_tables(struct plan *plan, const struct step_part *part)
{
    uint32_t start = step_part_lowest_start(part);
    uint32_t end = part->end + part->reach;
    for (uint32_t group = 0; group < plan->limits->groups.count; group++) {
        int32_t *pages = &plan->pages[plan->batch.page_count];
        page_table_list(part->sequence->seat.table, group, start, end, pages);
        plan->batch.page_count += pages_for(end);
    }
}

static void add_state(struct plan *plan, const int32_t *pages)
{
    uint32_t count = plan->limits->groups.state_pages;
    memcpy(&plan->pages[plan->batch.page_count], pages, count * sizeof *pages);
    plan->batch.page_count += count;
}

static void add_states(struct plan *plan, const struct step_part *part,
                       struct batch_sequence *sequence)
{
    sequence->settled = part->settled;
    sequence->snapshot_count = part->snapshot_count;
    add_state(plan, page_table_own_state(part->sequence->seat.table));
    for (uint32_t i = 0; i < part->snapshot_count; i++) {
        sequence->snapshot_ends[i] = part->snapshots[i].end;
        add_state(plan, part->snapshots[i].pages);
    }
}

static void add_tokens(struct plan *plan, const struct step_part *part)
{
    int32_t *tokens = &plan->tokens[plan->batch.row_count];
    uint32_t length = sequence_length(part->sequence);
    for (uint32_t position = part->start; position < part->end; position++)
        *tokens++ = position < length ? sequence_token(part->sequence, position) : TOKEN_FROM_SLOT;
}

static void add_guesses(struct plan *plan, const struct step_part *part,
                        struct batch_sequence *sequence)
{
    sequence->first_guess = plan->batch.guess_count;
    sequence->guess_count = part->doubt + part->draft_count;
    memcpy(&plan->guesses[sequence->first_guess], part->drafts,
           sequence->guess_count * sizeof *part->drafts);
    plan->batch.guess_count += sequence->guess_count;
}

/* Once the batch has the part's rows and outputs. */
static void add_export_rows(struct plan *plan, const struct step_part *part)
{
    struct batch *batch = &plan->batch;
    bool by_output = plan->limits->export_kind == EXPORT_OUTPUT_STATES;
    uint32_t end = by_output ? batch->output_count : batch->row_count;
    assert(!by_output || part->export_count <= part->output_count);
    for (uint32_t row = end - part->export_count; row < end; row++)
        plan->export_rows[batch->export_count++] = row;
}

static int32_t next_token(const struct step_part *part)
{
    bool is_known = !part->draws && part->end < sequence_length(part->sequence);
    return is_known ? sequence_token(part->sequence, part->end) : TOKEN_FROM_SLOT;
}

static void add_rows(struct plan *plan, const struct step_part *part)
{
    struct batch *batch = &plan->batch;
    const struct sequence *sequence = part->sequence;
    uint32_t row_count = part->end - part->start;
    const struct step_limits *limits = plan->limits;
    assert(batch->sequence_count < limits->max_sequences);
    assert(part->end + part->reach <= limits->max_context); /* The two bound the pages. */
    assert(row_count <= limits->max_rows - batch->row_count);
    assert(part->output_count <= limits->max_outputs - batch->output_count);
    struct batch_sequence *entry = &plan->sequences[batch->sequence_count++];
    *entry = (struct batch_sequence){
        .slot = sequence->seat.slot,
        .first_row = batch->row_count,
        .row_count = row_count,
        .first_position = part->start,
        .first_page = batch->page_count,
        .draft_count = part->draft_count,
        .doubt = part->doubt,
        .reach = part->reach,
        .adapter = sequence->seat.adapter,
        .next_token = next_token(part),
    };
    add_tokens(plan, part);
    if (part->is_guessed)
        add_guesses(plan, part, entry);
    batch->row_count += row_count;
    for (uint32_t row = batch->row_count - part->output_count; row < batch->row_count; row++)
        plan->output_rows[batch->output_count++] = row;
    add_export_rows(plan, part);
    add_page_tables(plan, part);
    if (limits->groups.state_pages > 0)
        add_states(plan, part, entry);
}

const struct batch *plan_batch(struct plan *plan, const struct scheduled_step *step,
                               struct page_pool *pool)
{
    assert(page_pool_wipes_due(pool) <= plan->limits->page_count);
    plan->batch = (struct batch){
        .wipe_count = page_pool_take_wipes(pool, plan->wipes),
        .copy_count = step->copy_count,
        .draft_depth = step->draft_depth,
        .wipes = plan->wipes,
        .copies = step->copies,
        .sequences = plan->sequences,
        .tokens = plan->tokens,
        .pages = plan->pages,
        .output_rows = plan->output_rows,
        .guesses = plan->guesses,
        .export_rows = plan->export_rows,
    };
    for (uint32_t i = 0; i < step->part_count; i++)
        add_rows(plan, &step->parts[i]);
    return &plan->batch;
}

/* `position` is that of the token which the output is about. */
static struct output_request *add_output(struct plan *plan, const struct sequence *sequence,
                                         enum output_kind kind, uint32_t position)
{
    assert(plan->sampling.output_count < plan->limits->max_outputs);
    struct output_request *output = &plan->outputs[plan->sampling.output_count++];
    *output = (struct output_request){
        .params = sequence->request->input.sampling,
        .kind = kind,
        .slot = sequence->seat.slot,
        .choice = sequence->choice,
        .position = position,
        .mask = NO_MASK,
    };
    return output;
}

static void add_reset(struct plan *plan, struct sequence *sequence)
{
    struct sampling *sampling = &plan->sampling;
    uint32_t length = sequence_length(sequence);
    assert(sampling->reset_count < plan->limits->max_sequences);
    assert(length <= plan->limits->max_history - sampling->history_count);
    plan->resets[sampling->reset_count++] = (struct slot_reset){
        .slot = sequence->seat.slot,
        .first_token = sampling->history_count,
        .prompt_count = sequence->request->input.prompt_count,
        .generated_count = (uint32_t)sequence->output.generated.count,
    };
    sequence_copy_tokens(sequence, 0, length, &plan->history[sampling->history_count]);
    sampling->history_count += length;
    progress_note_reset(&sequence->progress);
}

static const struct edit_list *edits_of(const struct sequence *sequence,
                                        const struct output_request *output)
{
    const struct request_input *input = &sequence->request->input;
    /* A grammar that has nothing more to say overrides min_tokens. */
    bool must_end = sequence->mask.must_end >> output->draft_index & 1;
    bool early = request_input_is_early(input, output->position) && !must_end;
    return early ? &input->early_edits : &input->edits;
}

static void add_edits(struct plan *plan, const struct sequence *sequence,
                      struct output_request *output)
{
    const struct edit_list *edits = edits_of(sequence, output);
    if (edits->count == 0)
        return;
    assert(plan->sampling.edit_count + edits->count <=
           (size_t)plan->limits->max_sequences * MAX_EDITS_PER_OUTPUT);
    output->first_edit = plan->sampling.edit_count;
    output->edit_count = edits->count;
    memcpy(&plan->edits[output->first_edit], edits->items, edits->count * sizeof *edits->items);
    plan->sampling.edit_count += edits->count;
}

static uint32_t *add_mask(struct plan *plan, struct output_request *output)
{
    assert(plan->sampling.mask_count < plan->limits->max_outputs);
    output->mask = (int32_t)plan->sampling.mask_count++;
    return &plan->masks[(size_t)output->mask * mask_words(plan->limits->vocabulary)];
}

static size_t mask_bytes(const struct plan *plan)
{
    return mask_words(plan->limits->vocabulary) * sizeof(uint32_t);
}

/* What the grammar and the filter both allow. */
static uint32_t *add_constraints(struct plan *plan, const struct sequence *sequence,
                                 struct output_request *output)
{
    const struct request_input *input = &sequence->request->input;
    uint32_t *mask = add_mask(plan, output);
    assert(!input->grammar || sequence->mask_state == MASK_READY);
    size_t first_word = (size_t)output->draft_index * mask_words(plan->limits->vocabulary);
    if (input->grammar)
        memcpy(mask, &sequence->mask.bits[first_word], mask_bytes(plan));
    else
        memset(mask, 0xFF, mask_bytes(plan));
    if (input->filter)
        token_filter_apply(input->filter, &sequence->output.generated, mask);
    return mask;
}

/* They outrank the budget, as a grammar does in the middle of a character. */
static bool force_token(const struct plan *plan, uint32_t *constraints, int32_t token)
{
    if (token == NO_TOKEN || !(constraints[token / 32] & 1U << token % 32))
        return false;
    memset(constraints, 0, mask_bytes(plan));
    constraints[token / 32] = 1U << token % 32;
    return true;
}

static void prepare_first_draw(struct plan *plan, struct sequence *sequence,
                               struct output_request *output)
{
    output->kind = OUTPUT_DRAW;
    if (sequence->progress.needs_reset)
        add_reset(plan, sequence);
    const struct request_input *input = &sequence->request->input;
    int32_t due = thinking_budget_due_token(sequence);
    bool is_masked = input->grammar || input->filter || due != NO_TOKEN;
    if (!is_masked || !force_token(plan, add_constraints(plan, sequence, output), due))
        add_edits(plan, sequence, output);
}

/* A chain shares one list of edits. It ends where that would change, or where its masks end. */
static bool prepare_later_draw(struct plan *plan, const struct sequence *sequence,
                               const struct output_request *first, struct output_request *output)
{
    bool has_grammar = sequence->request->input.grammar != NULL;
    if ((has_grammar && output->draft_index >= sequence->mask.count) ||
        edits_of(sequence, output) != edits_of(sequence, first))
        return false;
    output->kind = OUTPUT_DRAW;
    output->first_edit = first->first_edit;
    output->edit_count = first->edit_count;
    output->mask = first->mask;
    if (has_grammar)
        add_constraints(plan, sequence, output);
    return true;
}

static void add_chain(struct plan *plan, const struct step_part *part)
{
    struct output_request *chain = &plan->outputs[plan->sampling.output_count];
    for (uint32_t i = 0; i <= part->draft_count; i++) {
        add_output(plan, part->sequence, OUTPUT_SKIP, step_part_plain_end(part) + i);
        chain[i].draft_index = i;
        chain[i].draft_count = part->draft_count;
        chain[i].in_doubt = part->doubt > 0;
    }
    if (part->skipped)
        return;
    prepare_first_draw(plan, part->sequence, chain);
    for (uint32_t i = 1; i <= part->draft_count; i++) {
        if (!prepare_later_draw(plan, part->sequence, chain, &chain[i]))
            return;
    }
}

const struct sampling *plan_sampling(struct plan *plan, const struct scheduled_step *step)
{
    plan->sampling = (struct sampling){
        .resets = plan->resets,
        .history = plan->history,
        .outputs = plan->outputs,
        .edits = plan->edits,
        .masks = plan->masks,
    };
    for (uint32_t i = 0; i < step->part_count; i++) {
        const struct step_part *part = &step->parts[i];
        const struct sequence *sequence = part->sequence;
        if (sequence->request->input.pools) {
            if (part->output_count > 0)
                add_output(plan, sequence, OUTPUT_SKIP, part->end);
            continue;
        }
        uint32_t scores_end = step_part_plain_end(part) - part->draws;
        for (uint32_t at = part->end - part->output_count; at < scores_end; at++) {
            assert(at + 1 < sequence->request->input.prompt_count);
            struct output_request *output = add_output(plan, sequence, OUTPUT_SCORE, at + 1);
            output->target = sequence->request->input.prompt[at + 1];
            output->params.top_logprobs = (int32_t)sequence->request->input.score_alternatives;
        }
        if (part->draws)
            add_chain(plan, part);
    }
    return &plan->sampling;
}

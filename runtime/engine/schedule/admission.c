#include "runtime/engine/schedule/admission.h"

#include "base/invariant.h"
#include "runtime/engine/cache/prefix_reuse.h"

/* Returns the first position left to compute. A hit ends before any row that is asked about. */
static uint32_t attach_pages(struct page_table *table, const struct sequence *sequence)
{
    const struct request *request = sequence->request;
    if (request->roster.shared_prompt) {
        uint32_t shared = request_shared_tokens(request);
        page_table_share(table, request->roster.shared_prompt, shared / PAGE_TOKENS, shared);
        return shared;
    }
    uint32_t limit =
        request_is_scoring(request) ? request->output.scored : sequence_length(sequence) - 1;
    return prefix_reuse_attach(table, sequence, MIN(limit, request_first_needed_export(request)));
}

/* The leader goes on writing to the prompt's last page, so every other choice gets a copy. */
static void copy_partial_page(struct page_table *table, const struct page_table *prompt,
                              struct step_outline *outline)
{
    struct scheduled_step *step = outline->step;
    uint32_t index = table->length;
    if (index == prompt->length)
        return;
    page_table_extend(table, (index + 1) * PAGE_TOKENS);
    for (uint32_t group = 0; group < table->groups->count; group++) {
        if (index < prompt->first[group])
            continue;
        int32_t source = page_table_get(prompt, index, group);
        page_pool_share(table->pool, source);
        assert(step->copy_count < most_step_copies(&outline->roster->limits));
        step->copies[step->copy_count++] = (struct page_copy){
            .from = (uint32_t)source,
            .to = (uint32_t)page_table_get(table, index, group),
        };
    }
}

bool admission_try(struct roster *roster, struct sequence *sequence, struct step_outline *outline)
{
    struct request *request = sequence->request;
    uint32_t available = page_pool_available(roster->pool);
    uint32_t reserve = step_outline_reserved_pages(outline);
    /* Spares hashing a long prompt again at every step while it cannot fit. */
    if (roster->seated_count > 0 && available < request->roster.pages_wanted + reserve)
        return false;

    struct page_table *table = roster_next_table(roster);
    uint32_t start = attach_pages(table, sequence);
    uint32_t taken_from_cache = available - page_pool_available(roster->pool);
    uint32_t growth =
        page_table_peak_growth(table, sequence_length(sequence), roster->limits.max_rows);
    uint32_t wanted = taken_from_cache + growth + table->groups->state_pages;
    if (available < wanted + reserve) {
        roster_turn_away(roster, request, wanted);
        return false;
    }

    if (request->roster.shared_prompt)
        copy_partial_page(table, request->roster.shared_prompt, outline);
    struct scheduled_step *step = outline->step;
    assert(step->copy_count + table->groups->state_pages <= most_step_copies(&roster->limits));
    step->copy_count += page_table_begin_state(table, &step->copies[step->copy_count]);
    roster_seat(roster, sequence, start);
    return true;
}

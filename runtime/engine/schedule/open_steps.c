#include "runtime/engine/schedule/open_steps.h"

#include "base/invariant.h"
#include "runtime/engine/cache/prefix_reuse.h"
#include "runtime/engine/schedule/snapshots.h"

bool open_steps_allocate(struct open_steps *steps, const struct step_limits *limits)
{
    steps->capacity = most_open_steps(limits);
    for (uint32_t i = 0; i < steps->capacity; i++) {
        struct scheduled_step *step = &steps->ring[i];
        step->parts = calloc(limits->max_sequences, sizeof *step->parts);
        step->copies = calloc(most_step_copies(limits), sizeof *step->copies);
        step->snapshot_pages = calloc(limits->page_count, sizeof *step->snapshot_pages);
        if (!step->parts || !step->copies || !step->snapshot_pages)
            return false;
    }
    return true;
}

void open_steps_release(struct open_steps *steps)
{
    for (uint32_t i = 0; i < steps->capacity; i++) {
        free(steps->ring[i].parts);
        free(steps->ring[i].copies);
        free(steps->ring[i].snapshot_pages);
    }
}

struct scheduled_step *open_steps_oldest(struct open_steps *steps)
{
    assert(steps->count > 0);
    return &steps->ring[steps->oldest];
}

struct scheduled_step *open_steps_next(struct open_steps *steps)
{
    assert(steps->count < steps->capacity);
    return &steps->ring[(steps->oldest + steps->count) % steps->capacity];
}

void open_steps_skip_draw(struct step_part *part)
{
    part->skipped = true;
    progress_skip_draw(&part->sequence->progress);
}

static void close_part(struct roster *roster, const struct step_part *part)
{
    struct sequence *sequence = part->sequence;
    uint32_t computed = step_part_plain_end(part) + part->accepted - part->skipped;
    if (step_part_brings_token(part))
        progress_close_step(&sequence->progress, computed, 1 + part->draft_count,
                            part->draft_count - part->accepted);
    else
        progress_close_step(&sequence->progress, computed, 0, 0);
    if (part->proven && !sequence->request->abandoned)
        prefix_reuse_publish(sequence);
    snapshots_release(part);
    /* A step in flight may start before the accepted drafts, and so names the pages there. */
    uint32_t lowest = sequence->progress.open_steps > 0 ? computed - part->accepted : computed;
    /* From the page's start, because a later hit can only end there and needs its own window. */
    page_table_slide(sequence->seat.table, lowest / PAGE_TOKENS * PAGE_TOKENS);
    roster_step_returned(roster, sequence);
}

/* Moves a part to where the back end has put it, now that the step before is closed. */
static void end_doubt(struct step_part *part)
{
    uint32_t rejected = part->start - part->sequence->progress.computed;
    assert(rejected <= part->doubt);
    part->start -= rejected;
    part->end -= rejected;
    if (part->is_guessed)
        part->drafts += part->doubt - rejected;
    part->doubt = 0;
    page_table_set_back_state(part->sequence->seat.table, rejected);
}

void open_steps_close(struct open_steps *steps, struct roster *roster)
{
    const struct scheduled_step *step = open_steps_oldest(steps);
    for (uint32_t i = 0; i < step->copy_count; i++)
        page_pool_release(roster->pool, (int32_t)step->copies[i].from);
    for (uint32_t i = 0; i < step->part_count; i++)
        close_part(roster, &step->parts[i]);
    steps->oldest = (steps->oldest + 1) % steps->capacity;
    if (--steps->count == 0)
        return;

    struct scheduled_step *next = open_steps_oldest(steps);
    for (uint32_t i = 0; i < next->part_count; i++) {
        if (next->parts[i].doubt > 0)
            end_doubt(&next->parts[i]);
    }
}

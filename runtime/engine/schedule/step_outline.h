/* Shares out one step's rows: one to each stream, then chunks to the prompts that have begun, then
 * to newcomers. No sequence changes and no page is taken until the outline is committed.
 *
 * A prompt that does not end in this step lends up to half of its rows to much shorter ones. So it
 * holds nobody up for long, and the step is as large as it would have been.
 *
 * With stages, a drawn token reaches the first stage only through the front. So a stream sits out
 * until its step has returned, and each step takes an even share of the streams. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "runtime/engine/roster/roster.h"
#include "runtime/engine/schedule/scheduled_step.h"

/* What the step has left. */
struct step_budget {
    uint32_t rows;
    uint32_t outputs;
    uint32_t history;
};

struct step_outline {
    const struct roster *roster;
    struct scheduled_step *step;
    struct step_budget budget;
    uint32_t longest_newcomer; /* In tokens. UINT32_MAX unless the rows that are left are lent. */
    uint32_t promised_pages;   /* What the seated sequences need to reach their next draws. */
};

/* The sequences that want one row next, if need be after a token that is on its way. */
uint32_t step_outline_streams(const struct roster *roster);

/* Fills `step` anew for those who are seated. */
struct step_outline step_outline_begin(const struct roster *roster, struct scheduled_step *step);
/* The most that a commit would take from the pool now. */
uint32_t step_outline_pages(const struct step_outline *outline);
/* What is promised, and half a page for each stream, so that nobody is pre-empted at once. */
uint32_t step_outline_reserved_pages(const struct step_outline *outline);

bool step_outline_has_room(const struct step_outline *outline, const struct sequence *newcomer);
/* For a sequence that has been seated since the outline began. */
void step_outline_add(struct step_outline *outline, struct sequence *newcomer);

void step_outline_commit(struct step_outline *outline);

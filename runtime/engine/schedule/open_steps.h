/* The steps that the workers have not answered yet, and the bookkeeping when they do. */
#pragma once

#include "runtime/engine/roster/roster.h"
#include "runtime/engine/schedule/scheduled_step.h"

struct open_steps {
    struct scheduled_step ring[MAX_OPEN_STEPS];
    uint32_t capacity;
    uint32_t oldest;
    uint32_t count;
};

/* They start as {0}. False when memory runs out. Release them either way. */
bool open_steps_allocate(struct open_steps *steps, const struct step_limits *limits);
void open_steps_release(struct open_steps *steps);

struct scheduled_step *open_steps_oldest(struct open_steps *steps);
/* Room for another, which joins them when `count` is raised. */
struct scheduled_step *open_steps_next(struct open_steps *steps);

/* Gives up a draw of the newest step, and its drafts. The row is redone once the sequence has its
 * mask. */
void open_steps_skip_draw(struct step_part *part);
/* Closes the oldest, once its results have been applied to the sequences. */
void open_steps_close(struct open_steps *steps, struct roster *roster);

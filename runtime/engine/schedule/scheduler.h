/* Decides what each step computes: who is admitted, how prompts are cut into chunks, and who is
 * pre-empted when pages run out. It sees no socket, clock or device. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "runtime/engine/roster/roster.h"
#include "runtime/engine/schedule/scheduled_step.h"
#include "runtime/engine/schedule/speculator.h"

struct scheduler;

/* Borrows both. */
struct scheduler *scheduler_new(struct roster *roster, struct speculator *speculator,
                                struct error *err);
void scheduler_free(struct scheduler *scheduler); /* Accepts NULL. */
DEFINE_SCOPED(scheduler)

/* Opens a step, or returns NULL if nothing can be done before the next event. A step with no parts
 * is there for the wipes that are due. */
struct scheduled_step *scheduler_open_step(struct scheduler *scheduler);
/* Gives up a draw of the newest step, and its drafts. The row is redone once the sequence has its
 * mask. */
void scheduler_skip_draw(struct step_part *part);

uint32_t scheduler_open_steps(const struct scheduler *scheduler);
struct scheduled_step *scheduler_oldest_step(struct scheduler *scheduler);
/* Closes the oldest step, once its results have been applied to the sequences. */
void scheduler_close_step(struct scheduler *scheduler);

/* For new workers: forgets the open steps and pre-empts everyone. Until each has made progress or
 * ended, sequences that recovery.h suspects run alone. */
void scheduler_reset(struct scheduler *scheduler);
bool scheduler_isolates_suspects(const struct scheduler *scheduler); /* Or else there are none. */
/* One has come from another replica. Those who are seated make way for its trial. */
void scheduler_expect_suspect(struct scheduler *scheduler);

uint64_t scheduler_preemptions(const struct scheduler *scheduler);

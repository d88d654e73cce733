/* Decides which drafts a step checks, and how many the workers' drafter makes after it. Drafts get
 * only the rows and pages that a step has left, so nobody waits or is pre-empted for one. */
#pragma once

#include "runtime/engine/roster/roster.h"
#include "runtime/engine/schedule/scheduled_step.h"
#include "runtime/model/describe/speculation.h"

struct speculator;

/* Borrows the roster. */
struct speculator *speculator_new(const struct roster *roster,
                                  const struct speculation *speculation, struct error *err);
void speculator_free(struct speculator *speculator); /* Accepts NULL. */
DEFINE_SCOPED(speculator)

/* For a step that has just been committed. It leaves `reserved_pages` in the pool. */
void speculator_extend(struct speculator *speculator, struct scheduled_step *step,
                       uint32_t reserved_pages);
/* Whether the next step had better be planned when this one has returned. */
bool speculator_awaits(const struct speculator *speculator, const struct scheduled_step *step);
/* For a part whose tokens have joined its sequence. `result` is that of its first draw. */
void speculator_learn(struct speculator *speculator, const struct step_part *part,
                      const struct output_result *result);

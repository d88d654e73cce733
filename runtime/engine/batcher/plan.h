/* Writes a scheduled step out as the two frames that workers take. It allocates only at the start,
 * and what it returns lasts until the same call is made again. */
#pragma once

#include <stdbool.h>

#include "kernels/step.h"
#include "runtime/engine/cache/page_pool.h"
#include "runtime/engine/schedule/scheduled_step.h"

struct plan;

struct plan *plan_new(const struct step_limits *limits, struct error *err); /* Borrows them. */
void plan_free(struct plan *plan);                                          /* Accepts NULL. */
DEFINE_SCOPED(plan)

/* Takes the pool's wipes along. */
const struct batch *plan_batch(struct plan *plan, const struct scheduled_step *step,
                               struct page_pool *pool);
/* A draw under a grammar must have its mask, or have been skipped. */
const struct sampling *plan_sampling(struct plan *plan, const struct scheduled_step *step);

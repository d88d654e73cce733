/* Settles the limits, the drafting and the pool with workers that have not yet allocated. */
#pragma once

#include "runtime/ranks/front/crew.h"
#include "runtime/ranks/placement/drafting.h"

/* For the first start. `max_context` is the longest to try. */
bool planning_settle(struct crew *crew, uint32_t max_context, const struct drafting *drafting,
                     struct error *err);
/* Carries the settled drafter over to the crew's new description. */
bool planning_keep_drafter(struct crew *crew, struct error *err);
/* Sends each worker its setup, and waits for its plan. */
bool planning_gather(struct crew *crew, struct error *err);

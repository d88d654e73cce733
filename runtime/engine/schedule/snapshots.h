/* Where a step saves recurrent states. Keys can be reused up to any page, but a state only where it
 * was saved, and it is as large as thousands of tokens' keys. So few places are chosen:
 *
 *   - the prompt's end, for the request's other choices;
 *   - shortly before that, where the next turn branches off if its template drops the reasoning;
 *   - where the prompt left a cached one, as the next with that beginning will;
 *   - the newest page of the reply, for a next turn that keeps it;
 *   - long intervals, which bound what any other branch computes again.
 *
 * A snapshot is taken only from pages that are free or cached, so nobody is pre-empted for one. */
#pragma once

#include "runtime/engine/cache/page_pool.h"
#include "runtime/engine/schedule/scheduled_step.h"

/* For a step whose parts have their own pages. */
void snapshots_take(struct scheduled_step *step, struct page_pool *pool,
                    const struct page_groups *groups);
/* For the part in which a leader finishes the prompt. NULL if there is none. */
const struct snapshot *snapshots_find_shared(const struct step_part *part);
/* Once the part's results are applied: leaves them in the cache, or to be wiped. */
void snapshots_release(const struct step_part *part);

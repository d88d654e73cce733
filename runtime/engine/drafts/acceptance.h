/* How often a kind of draft has lately been right. Drafts are compared with the reply whether or
 * not a step checked them, so a drafter that has been silenced can earn its rows back. */
#pragma once

#include <stdbool.h>

#define ACCEPTANCE_DECAY 0.97F /* It remembers about 30 trials. */
#define ACCEPTANCE_PRIOR_TRIALS 2

/* Starts as {0}. */
struct acceptance {
    float hits;
    float trials;
};

static inline void acceptance_note(struct acceptance *acceptance, bool hit)
{
    acceptance->hits = acceptance->hits * ACCEPTANCE_DECAY + (float)hit;
    acceptance->trials = acceptance->trials * ACCEPTANCE_DECAY + 1;
}

static inline float acceptance_rate(const struct acceptance *acceptance, float prior)
{
    return (acceptance->hits + prior * ACCEPTANCE_PRIOR_TRIALS) /
           (acceptance->trials + ACCEPTANCE_PRIOR_TRIALS);
}

/* In about the last 20 trials. */
static inline bool acceptance_has_recent_hit(const struct acceptance *acceptance)
{
    return acceptance->hits > 0.5F;
}

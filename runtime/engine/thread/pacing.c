#include "runtime/engine/thread/pacing.h"

#include <math.h>

/* Ample for this thread to wake and plan, and for a worker to read the frame and enqueue it. */
static const double LEAST_LEAD_SECONDS = 2e-3;
static const double LEAST_MASK_WAIT_SECONDS = 5e-4;
/* The guess follows a quicker step at once. A slower one raises it by at most these two. */
static const double GUESS_GROWTH = 1.25;
static const double GUESS_INCREMENT_SECONDS = 1e-3;

void pacing_step_returned(struct pacing *pacing, double now, bool typical)
{
    double ceiling = pacing->short_step * GUESS_GROWTH + GUESS_INCREMENT_SECONDS;
    if (typical)
        pacing->short_step = fmin(now - pacing->step_began, ceiling);
    pacing->step_began = now;
}

double pacing_forward_time(const struct pacing *pacing)
{
    double lead = fmax(pacing->short_step / 3, LEAST_LEAD_SECONDS);
    return pacing->step_began + pacing->short_step - lead;
}

double pacing_sample_time(struct pacing *pacing, double now)
{
    if (pacing->masks_awaited_since == 0)
        pacing->masks_awaited_since = now;
    return pacing->masks_awaited_since + fmax(pacing->short_step / 2, LEAST_MASK_WAIT_SECONDS);
}

void pacing_sample_sent(struct pacing *pacing)
{
    pacing->masks_awaited_since = 0;
}

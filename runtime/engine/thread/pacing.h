/* When the next step's frames leave. While the workers are busy, waiting costs nothing and may let
 * a new request or a late mask into the step. How long they stay busy is guessed from the quickest
 * recent step; a wrong guess idles them for one round trip and changes no reply. */
#pragma once

#include <stdbool.h>

/* Starts as {0}. Times are in seconds. */
struct pacing {
    double step_began; /* When the workers could begin the oldest open step. */
    double short_step;
    double masks_awaited_since; /* Or 0. */
};

/* `typical` is false for a step that is no guide to others, such as one of wipes alone. */
void pacing_step_returned(struct pacing *pacing, double now, bool typical);
/* When to queue a forward pass behind the one step that is open. */
double pacing_forward_time(const struct pacing *pacing);
/* When the oldest step gives up on its late masks. The wait begins with the first call. */
double pacing_sample_time(struct pacing *pacing, double now);
void pacing_sample_sent(struct pacing *pacing);

/* What requests take from a step's export area: the experts that their tokens were routed to, or
 * the states whose mean is their vector. No cut between steps changes either. */
#pragma once

#include "runtime/engine/request/outbox.h"
#include "runtime/engine/schedule/scheduled_step.h"

/* Sets each part's export_count, once the step has its drafts. */
void exports_choose(struct scheduled_step *step);

/* What came back for one part. */
struct part_exports {
    const float *rows; /* [export_count, width] */
    uint32_t width;
};

/* These three complete an event. This one is false if the part has no news of the prompt. */
bool exports_take_prompt_experts(const struct step_part *part, struct part_exports exports,
                                 struct event *event);
void exports_take_token_experts(const struct step_part *part, struct part_exports exports,
                                struct event *event);
/* Adds the part's rows to the request's sums. If they were the last, the event gets the vector,
 * which lasts as long as the request. ERROR_DEVICE means that it is not finite. */
bool exports_pool(const struct step_part *part, struct part_exports exports, struct event *event,
                  struct error *err);

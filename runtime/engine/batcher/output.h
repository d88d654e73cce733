/* Applies a step's results: tokens join their sequences and become text and events, and sequences
 * end by a stop token, a stop string, their length or an error. */
#pragma once

#include <stdint.h>

#include "runtime/engine/request/outbox.h"
#include "runtime/engine/roster/roster.h"
#include "runtime/engine/schedule/scheduled_step.h"

struct output {
    struct roster *roster;
    struct outbox *outbox;
    uint64_t weights;
    uint64_t generated_tokens;
};

/* `results` and `exports` are the part's own. Those of a sequence that is over are dropped unread.
 */
void output_apply(struct output *output, struct step_part *part,
                  const struct output_result *results, const float *exports, double now);
/* Ends the choices that no token has ended: those of max_tokens 0, and those that were aborted. */
void output_finish_rest(struct output *output, struct request *request, double now);

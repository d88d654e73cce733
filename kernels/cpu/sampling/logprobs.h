/* The log-probabilities of one row of logits. */
#pragma once

#include "kernels/cpu/simd/routines.h"
#include "kernels/step.h"

/* Reports on result->token and on the likeliest tokens. `copy` holds the logits again, padded with
 * -INFINITY, and is consumed. */
void logprobs_report(const struct routines *routines, const float *logits, uint32_t vocabulary,
                     struct runs copy, uint32_t alternatives, struct output_result *result);

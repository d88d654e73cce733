/* The fields that say how tokens are drawn and when to stop. */
#pragma once

#include "server/api/request/generation_request.h"

/* Leaves `max_tokens` and log-probabilities, whose fields differ between the routes. `stop_name` is
 * the field of the stop strings. */
bool sampling_fields_read(struct generation_request *request, const struct served_model *model,
                          const char *stop_name, const struct fields *fields);
/* For a route that can spell FINISH_REPETITION. */
bool sampling_fields_read_repetition(struct repetition_spec *spec, const struct fields *fields);
/* Reads the route's limit on tokens, and `min_tokens`. */
bool sampling_fields_read_lengths(struct request_spec *spec, const struct fields *fields,
                                  const char *name, uint32_t fallback, uint32_t least);

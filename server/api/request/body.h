/* From the bytes of a request to its JSON object. */
#pragma once

#include "base/json.h"
#include "server/api/api_error.h"
#include "server/api/model/served_model.h"

/* An object whose `model`, if it has one, is ours. Sets the limits of the thread's allowance, which
 * the body shares with every string in it that is parsed later. */
json_t *body_parse(const struct served_model *model, const char *bytes, size_t length,
                   struct api_error *failure);
/* The same, for a route that computes with the adapter that `model` may name. The caller lets go of
 * it. */
json_t *body_parse_with_adapter(const struct served_model *model, const char *bytes, size_t length,
                                struct adapter **adapter, struct api_error *failure);

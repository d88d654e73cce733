/* From the bytes of a request to its JSON object. */
#pragma once

#include "base/json.h"
#include "server/api/api_error.h"
#include "server/api/served_model.h"

/* Refuses JSON that is nested too deeply or has too many values, before it costs any memory. */
json_t *body_parse_json(const struct config *config, const char *bytes, size_t length,
                        struct api_error *failure);
/* The same for a whole body: an object whose `model`, if it has one, is ours. */
json_t *body_parse(const struct served_model *model, const char *bytes, size_t length,
                   struct api_error *failure);

/* --pooler-config, in vLLM's spelling. */
#pragma once

#include "base/json.h"
#include "config/config.h"
#include "config/problems.h"

/* Gives an object, perhaps an empty one, whose keys are all known and of the right types. */
json_t *pooling_config_read_pooler(const struct config *config, struct error *err);

void pooling_config_validate(const struct config *config, struct problems *problems);

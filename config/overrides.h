/* --hf-overrides and --override-generation-config, in vLLM's spelling. */
#pragma once

#include "base/json.h"
#include "config/config.h"
#include "config/problems.h"

/* What --hf-overrides says of the context. It holds no pointer, since it travels to the workers. */
struct context_overrides {
    uint32_t max_positions; /* 0 keeps the model's. */
    char rotation[4092];    /* A JSON object that names its type. Empty to keep the model's. */
};

bool overrides_read_context(const struct config *config, struct context_overrides *context,
                            struct error *err);

/* Each gives an object, perhaps an empty one, whose keys are all known and of the right types. */
json_t *overrides_read_task(const struct config *config, struct error *err);
json_t *overrides_read_sampling(const struct config *config, struct error *err);

void overrides_validate(const struct config *config, struct problems *problems);

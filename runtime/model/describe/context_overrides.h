/* Writes --hf-overrides' context into a model's settings. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "config/overrides.h"

/* `config` is the parsed config.json. Any overrides are appended to `message`, for a digest. */
bool context_overrides_apply(const struct context_overrides *overrides, json_t *config,
                             struct buffer *message, struct error *err);

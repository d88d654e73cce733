/* Checks every count and index of a step that a back end would trust. A mistake in the front then
 * ends in a sentence, not in a stray write to somebody's page. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "kernels/step.h"

bool batch_check(const struct batch *batch, const struct step_limits *limits, struct error *err);
bool sampling_check(const struct sampling *sampling, const struct step_limits *limits,
                    struct error *err);
bool tokens_are_known(const int32_t *tokens, size_t count, uint32_t vocabulary);

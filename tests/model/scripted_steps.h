/* Runs steps that a test has written out, on a model with its ranks as threads. */
#pragma once

#include "base/json.h"
#include "kernels/arithmetic_settings.h"
#include "runtime/model/description.h"

enum {
    SCRIPT_CONTEXT = 256
};

/* A step is {depth, parts}, and a part is {slot, position, settled, tokens, guesses, draws, next}.
 * Its last rows are made to draw the tokens in `draws`; without any, `next` follows its rows.
 * Returns {weights, steps}: the hash of what rank 0 loaded, and for each part of each step null or
 * {logprobs, drafts}. `cuda_module` is a path, or NULL for the CPU. */
json_t *run_scripted_steps(const struct model_description *description,
                           struct arithmetic_settings arithmetic, const char *cuda_module,
                           const json_t *steps, struct error *err);

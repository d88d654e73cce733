/* Feeds chosen logits to a back end's sampling. */
#pragma once

#include "tests/kernels/compare.h"

enum {
    SMALL_VOCABULARY = 1003,
    LARGE_VOCABULARY = 128256
};

/* A rig with `slots` slots and as many outputs, not yet started. */
struct rig *sampler_open(const struct variant *variant, uint32_t vocabulary, uint32_t slots);
/* Greedy, with everything else off. */
struct output_request plain_request(uint32_t slot);
/* One step with an output for each row of `logits`. The rig owns the results. */
const struct output_result *sample_logits(struct rig *rig, struct table logits,
                                          const struct sampling *sampling);
/* The tokens from the highest logit down, ties to the lower id. */
const uint32_t *ranked_tokens(struct rig *rig, const float *logits);

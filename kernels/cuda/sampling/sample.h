/* The kernels that choose tokens and keep the counts for penalties. */
#pragma once

#include "kernels/cuda/arguments.h"

enum {
    MAX_VOCABULARY = 1 << 20
};

struct sample_launch {
    uint32_t vocabulary;
    uint32_t stride; /* Between rows of `logits`, `adjusted` and `counts`. A multiple of 4. */
    const float *logits;
    float *adjusted;
    uint32_t *counts; /* For each slot. */
    int32_t *slot_tokens;
    struct sampling sampling;
    struct output_result *results;
};

C_LINKAGE void launch_reset_slots(struct queue *, const struct sample_launch *);
C_LINKAGE void launch_sample(struct queue *, const struct sample_launch *);

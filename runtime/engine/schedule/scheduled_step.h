/* A step as the scheduler decides it: which sequences compute which positions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "kernels/step.h"
#include "runtime/engine/request/request.h"

/* Consecutive positions of one sequence. The last `output_count` of them need logits: to score the
 * prompt's next token, or, for the very last, to draw a new one. */
struct step_part {
    struct sequence *sequence;
    uint32_t start;
    uint32_t end;
    uint32_t output_count;
    bool draws;
    bool skipped; /* The draw was given up, and its row does not count. */
    bool proven;  /* The last row's logits came back finite. */
};

static inline bool step_part_brings_token(const struct step_part *part)
{
    return part->draws && !part->skipped;
}

struct scheduled_step {
    struct step_part *parts; /* Those of one row come first. */
    uint32_t part_count;
    uint32_t row_count;
    struct page_copy *copies; /* The step is an owner of each source. */
    uint32_t copy_count;
};

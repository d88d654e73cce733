/* A step as the scheduler decides it: which sequences compute which positions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "kernels/step.h"
#include "runtime/engine/request/request.h"

/* A copy of a sequence's recurrent state, which a step makes on its way. */
struct snapshot {
    uint32_t end;
    const int32_t *pages; /* The step is an owner of each. */
};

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
    /* With recurrent layers, as in struct batch_sequence. */
    uint32_t settled;
    uint32_t snapshot_count;
    struct snapshot snapshots[MAX_SNAPSHOTS];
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
    int32_t *snapshot_pages; /* Room for those of all parts. */
};

/* A newcomer may copy a page of each group, and a state. */
static inline size_t most_step_copies(const struct step_limits *limits)
{
    return (size_t)limits->max_sequences * (limits->groups.count + limits->groups.state_pages);
}

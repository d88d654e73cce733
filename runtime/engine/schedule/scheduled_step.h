/* A step as the scheduler decides it: which sequences compute which positions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "kernels/step.h"
#include "runtime/engine/cache/page_table.h"
#include "runtime/engine/request/request.h"

/* Consecutive positions of one sequence. The last `output_count` of them need logits: to score the
 * prompt's next token or, for the very last and its drafts, to draw new ones. */
struct step_part {
    struct sequence *sequence;
    uint32_t start;
    uint32_t end;
    uint32_t output_count;
    uint32_t export_count; /* So many of its last rows come back from the export area. */
    bool is_first;         /* Since the sequence was seated. */
    bool draws;
    bool skipped; /* The draws were given up, and their rows do not count. */
    bool proven;  /* The logits of the last row that counts came back finite. */

    /* These are as in struct batch_sequence. The doubt ends when the step before is closed. */
    uint32_t draft_count;
    uint32_t doubt;
    uint32_t reach;
    const int32_t *drafts; /* As in struct draft_offer. */
    bool is_guessed;
    uint32_t accepted; /* The drafts that have joined the sequence. */

    /* With recurrent layers, as in struct batch_sequence. */
    uint32_t settled;
    uint32_t snapshot_count;
    struct snapshot snapshots[MAX_SNAPSHOTS];
};

static inline bool step_part_brings_token(const struct step_part *part)
{
    return part->draws && !part->skipped;
}

static inline uint32_t step_part_lowest_start(const struct step_part *part)
{
    return part->start - part->doubt;
}

/* Where its drafts begin. This is also the position of the token that its first draw brings. */
static inline uint32_t step_part_plain_end(const struct step_part *part)
{
    return part->end - part->draft_count;
}

/* Among its outputs. */
static inline uint32_t step_part_first_draw(const struct step_part *part)
{
    return part->output_count - part->draft_count - 1;
}

struct scheduled_step {
    struct step_part *parts; /* Those of one row, with any drafts, come first. */
    uint32_t part_count;
    uint32_t row_count;
    uint32_t draft_count;     /* Among the rows. */
    uint32_t draft_depth;     /* As in struct batch. */
    struct page_copy *copies; /* The step is an owner of each source. */
    uint32_t copy_count;
    int32_t *snapshot_pages; /* Room for those of all parts. */
};

/* A newcomer may copy a page of each group, and a state. */
static inline size_t most_step_copies(const struct step_limits *limits)
{
    return (size_t)limits->max_sequences * (limits->groups.count + limits->groups.state_pages);
}

/* The kernels that choose tokens and drafts, and keep the slots and their counts for penalties. */
#pragma once

#include "kernels/cuda/arguments.h"
#include "kernels/operations.h"
#include "kernels/slot_state.h"

enum {
    MAX_VOCABULARY = 1 << 20
};

/* What accepting needs of an output's result, which lies in the host's memory. */
struct chain_draw {
    int32_t token;
    uint32_t status; /* An enum output_status. */
};

/* Where the blocks that share a row of logits meet. It is all zeros between kernels. */
struct row_fold {
    unsigned long long best[2];
    uint32_t arrived;
};

struct sample_launch {
    uint32_t vocabulary;
    uint32_t stride; /* Between rows of `logits`, `adjusted` and `counts`. A multiple of 4. */
    const float *logits;
    float *adjusted;
    uint32_t *counts;         /* For each slot. */
    struct slot_state *slots; /* [max_sequences]. All zeros at first. */
    /* [max_outputs], from launch_sample to launch_accept. It needs no first value. */
    struct chain_draw *chain_draws;
    struct row_fold *folds; /* [max_outputs] */
    struct sampling sampling;
    struct output_result *results;
};

struct draw_drafts_launch {
    uint32_t vocabulary;
    uint32_t stride; /* Between rows of `logits`. A multiple of 4. */
    const float *logits;
    struct slot_state *slots;
    struct output_result *results; /* The same as the step's launch_sample had. */
    struct row_fold *folds;
    uint32_t sequence_count;
    const int32_t *sequence_slots; /* Each sequence's slot, or -1 if it has no reach. */
    struct draw_drafts_args drafts;
};

/* A step launches these in order, on one queue, and the first three with the same arguments. With
 * arguments that are all zeros, each only loads its kernel. */
C_LINKAGE void launch_reset_slots(struct queue *, const struct sample_launch *);
/* Reads the slots' `drafts` as the forward pass left them, and `rejected` as the step before did.
 */
C_LINKAGE void launch_sample(struct queue *, const struct sample_launch *);
/* Commits the draws that count. Needed only if an output has a draft_count. */
C_LINKAGE void launch_accept(struct queue *, const struct sample_launch *);
/* Any number of times. It reads no pointer before the kernels ahead of it have ended, and lets the
 * next one start early. */
C_LINKAGE void launch_draw_drafts(struct queue *, const struct draw_drafts_launch *);

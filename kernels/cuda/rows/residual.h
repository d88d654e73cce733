/* The residual update, and the sum over ranks that is part of it. */
#pragma once

#include "kernels/cuda/arguments.h"
#include "kernels/operations.h"

enum {
    MAX_HIDDEN = 16384
};

/* 16-bit terms, one from each rank. */
struct rank_terms {
    const char *bytes;
    size_t stride;
    uint32_t count;
};

struct residual_launch {
    uint32_t row_count;
    uint32_t hidden;
    bool half;
    bool first;
    float scale;
    struct rank_terms terms; /* With no bytes, the residual stays as it is. */
    bool drops_terms;
    const float *bias;
    struct rank_terms second_terms; /* No bytes if there are none. */
    struct device_norm branch_norms[2];
    struct device_norm post_norm;
    struct tiled positions; /* No bytes if there are none. */
    const struct row_place *rows;
    struct device_norm norm;
    float *residual;
    const float *residual_scale;
    struct tiled normed; /* No bytes if only `quantized` is wanted. */
    const float *further_gains[MAX_FURTHER_NORMS];
    struct tiled further_normed[MAX_FURTHER_NORMS];
    struct tiled quantized; /* `normed` again, as quantize_launch would leave it. Optional. */
    float *scales;
    bool in_blocks;
};

C_LINKAGE void launch_residual(struct queue *, const struct residual_launch *);

struct rank_sum_launch {
    struct rank_terms terms;
    bool half;
    char *sum; /* As long as one term's stride. */
};

C_LINKAGE void launch_rank_sum(struct queue *, const struct rank_sum_launch *);

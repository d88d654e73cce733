/* Stores rows of weights in the layout that products read. */
#pragma once

#include "kernels/cuda/arguments.h"
#include "kernels/matrix.h"

struct stored_matrix {
    struct tiled values;
    float *scales; /* Only with FP8: see product_launch. */
    bool has_blocks;
    uint32_t columns;
    uint32_t gate_rows; /* 0 unless gated. */
};

struct fill_launch {
    struct stored_matrix matrix;
    bool half;
    uint32_t first_row;
    uint32_t row_count;
    const void *source; /* Dense rows, or NULL for `random`. */
    enum element source_element;
    const float *source_scales;
    struct random_rows random;
};

C_LINKAGE void launch_fill(struct queue *, const struct fill_launch *);

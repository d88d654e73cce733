/* Matrices, packed in panels, and vectors. */
#pragma once

#include "kernels/cpu/state.h"

/* Panel p holds rows 32 p to 32 p + 31. If gated, it holds 16 rows of the gate and then the same
 * 16 of up, so that one tile has both factors of an output. Spare lanes are zero. */
struct matrix {
    struct matrix *next;
    struct matrix_spec spec;
    size_t offset; /* In the weights' mapping. */
    uint32_t panel_count;
};

struct vector {
    struct vector *next;
    size_t length;
    float values[]; /* TILE_COLUMNS zeros follow the last, for a matrix's spare lanes. */
};

char *matrix_panel(const struct cpu *cpu, const struct matrix *matrix, uint32_t panel);
void matrix_read_row(const struct cpu *cpu, const struct matrix *matrix, uint32_t row,
                     float *values);
void weights_free(struct cpu *cpu);

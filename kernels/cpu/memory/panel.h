/* A panel holds TILE_COLUMNS rows of a matrix, one in each lane, so that a product reads it from
 * end to end. Weights and keys are kept so.
 *
 *   plain   [columns, 32 lanes]
 *   paired  [columns / 2, 32 lanes, 2]   for bfloat16 dot products */
#pragma once

#include "kernels/cpu/simd/routines.h"

struct panel_format {
    const struct routines *routines;
    enum element element;
    bool paired;
};

/* Part of one lane. `first` and `count` are even. */
struct panel_span {
    void *panel;
    uint32_t lane;
    uint32_t first;
    uint32_t count;
};

size_t panel_bytes(const struct panel_format *format, size_t columns);
/* Converts the elements from their type. Threads may write different lanes at once. */
void panel_write(const struct panel_format *format, struct panel_span span, const void *elements,
                 enum element element);
void panel_read(const struct panel_format *format, struct panel_span span, float *values);

/* The other operand: up to TILE_ROWS rows of values that the format's element holds exactly. */
size_t panel_input_bytes(const struct panel_format *format, size_t columns);
void panel_set_input(const struct panel_format *format, void *inputs, uint32_t row,
                     const float *values, size_t columns);
void panel_multiply(const struct panel_format *format, const struct tile_product *product);

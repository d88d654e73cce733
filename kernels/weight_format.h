/* How a matrix of weights is held, whatever the type of the arithmetic. A weight is its element
 * times the scale of its group. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arithmetic.h"
#include "kernels/element.h"

enum {
    WHOLE_ROW = 0, /* As a group's columns. */
    FP8_BLOCK_COLUMNS = 128,
    /* Checkpoints have blocks of 128 rows. Held finer, they can be fused and cut by heads. */
    FP8_BLOCK_ROWS = 16,
};

struct weight_format {
    enum element element;
    enum element scale; /* With ELEMENT_NONE there are no groups. */
    uint32_t group_rows;
    uint32_t group_columns;
};

static inline struct weight_format unscaled_format(enum element element)
{
    return (struct weight_format){element, ELEMENT_NONE, 0, 0};
}

static inline struct weight_format row_scaled_fp8(void)
{
    return (struct weight_format){ELEMENT_E4M3, ELEMENT_FLOAT32, 1, WHOLE_ROW};
}

static inline struct weight_format block_scaled_fp8(void)
{
    return (struct weight_format){ELEMENT_E4M3, ELEMENT_FLOAT32, FP8_BLOCK_ROWS, FP8_BLOCK_COLUMNS};
}

/* How many scales apply to one row. */
static inline uint32_t row_scale_count(struct weight_format format, uint32_t columns)
{
    if (format.scale == ELEMENT_NONE)
        return 0;
    return format.group_columns == WHOLE_ROW ? 1 : DIVIDE_UP(columns, format.group_columns);
}

static inline bool weight_format_equal(struct weight_format a, struct weight_format b)
{
    return a.element == b.element && a.scale == b.scale && a.group_rows == b.group_rows &&
           a.group_columns == b.group_columns;
}

/* Of values and scales, without a back end's padding. */
static inline uint64_t weight_format_bytes(struct weight_format format, uint64_t rows,
                                           uint32_t columns)
{
    uint64_t value_bytes = rows * columns * element_bytes(format.element);
    if (format.scale == ELEMENT_NONE)
        return value_bytes;
    uint64_t groups = DIVIDE_UP(rows, format.group_rows) * row_scale_count(format, columns);
    return value_bytes + groups * element_bytes(format.scale);
}

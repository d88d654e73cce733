/* How a matrix of weights is declared to a back end, and how its rows get there. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "kernels/dtype.h"

enum {
    LOAD_LANES = 8,
    LOAD_LANE_BYTES = 4 << 20,
};

struct matrix_spec {
    uint32_t rows;
    uint32_t columns;
    enum dtype dtype; /* The back end's, or DTYPE_FP8. */
    bool gated;
    bool in_host_memory; /* On CUDA: streamed to the card for each use. */
};

/* Whole rows, packed in a lane's staging memory. The back end converts them. */
struct matrix_rows {
    uint32_t lane;
    uint32_t first;
    uint32_t count;
    enum dtype dtype;
    const float *scales; /* One for each row, with DTYPE_FP8. */
};

/* Element (first + r, c) = deviation * weight_noise(seed, noise_row + r, noise_column + c). */
struct random_rows {
    uint32_t first;
    uint32_t count;
    uint32_t noise_row;
    uint32_t noise_column;
    uint64_t seed;
    float deviation;
};

static inline bool matrix_check_range(const struct matrix_spec *spec, uint32_t first,
                                      uint32_t count, struct error *err)
{
    if ((uint64_t)first + count > spec->rows)
        return error_set(err, ERROR_INVALID, "%u rows from row %u do not fit a matrix of %u", count,
                         first, spec->rows);
    return true;
}

/* The rows must fit both the matrix and their lane. */
static inline bool matrix_check_rows(const struct matrix_spec *spec, const struct matrix_rows *rows,
                                     struct error *err)
{
    if (!matrix_check_range(spec, rows->first, rows->count, err))
        return false;
    size_t row_bytes = spec->columns * dtype_size(rows->dtype);
    if (rows->lane >= LOAD_LANES || rows->count * row_bytes > LOAD_LANE_BYTES)
        return error_set(err, ERROR_INVALID, "%u rows of %zu bytes do not fit lane %u", rows->count,
                         row_bytes, rows->lane);
    return true;
}

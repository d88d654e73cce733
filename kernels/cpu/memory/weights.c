#include "kernels/cpu/memory/weights.h"

#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "kernels/cpu/calls.h"
#include "kernels/noise.h"

enum {
    GATE_LANES = TILE_COLUMNS / 2
};

static const uint64_t most_matrix_values = 1ULL << 40; /* So that no sum of sizes overflows. */

static bool refuse_fp8(struct error *err)
{
    return error_set(err, ERROR_UNSUPPORTED, "FP8 weights need a GPU; the CPU cannot use them");
}

static bool check_spec(const struct cpu *cpu, const struct matrix_spec *spec, struct error *err)
{
    if (spec->dtype == DTYPE_FP8)
        return refuse_fp8(err);
    if (spec->in_host_memory)
        return error_set(err, ERROR_UNSUPPORTED,
                         "offloading needs a GPU; on the CPU all weights are in host memory");
    if (spec->dtype != cpu->format.dtype)
        return error_set(err, ERROR_INVALID, "a matrix must have its back end's dtype");
    if (spec->columns % 2 != 0 || (spec->gated && spec->rows % 2 != 0))
        return error_set(err, ERROR_UNSUPPORTED, "a matrix of %u by %u has an odd size", spec->rows,
                         spec->columns);
    if ((uint64_t)spec->rows * spec->columns > most_matrix_values)
        return error_set(err, ERROR_TOO_LARGE, "a matrix of %u by %u is too large", spec->rows,
                         spec->columns);
    return true;
}

struct matrix *cpu_declare_matrix(struct backend *backend, const struct matrix_spec *spec,
                                  struct error *err)
{
    struct cpu *cpu = cpu_of(backend);
    if (!check_spec(cpu, spec, err))
        return NULL;
    struct matrix *matrix = malloc(sizeof *matrix);
    if (!matrix) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    *matrix = (struct matrix){
        .next = cpu->matrices,
        .spec = *spec,
        .offset = cpu->matrix_bytes,
        .panel_count = (uint32_t)DIVIDE_UP((size_t)spec->rows, TILE_COLUMNS),
    };
    cpu->matrices = matrix;
    cpu->matrix_bytes += matrix->panel_count * panel_bytes(&cpu->format, spec->columns);
    return matrix;
}

struct vector *cpu_declare_vector(struct backend *backend, size_t length, struct error *err)
{
    struct cpu *cpu = cpu_of(backend);
    size_t bytes = sizeof(struct vector) + (length + TILE_COLUMNS) * sizeof(float);
    struct vector *vector = length < SIZE_MAX / 8 ? calloc(1, bytes) : NULL;
    if (!vector) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    vector->next = cpu->vectors;
    vector->length = length;
    cpu->vectors = vector;
    cpu->vector_bytes += bytes;
    return vector;
}

void weights_free(struct cpu *cpu)
{
    while (cpu->matrices) {
        struct matrix *next = cpu->matrices->next;
        free(cpu->matrices);
        cpu->matrices = next;
    }
    while (cpu->vectors) {
        struct vector *next = cpu->vectors->next;
        free(cpu->vectors);
        cpu->vectors = next;
    }
}

char *matrix_panel(const struct cpu *cpu, const struct matrix *matrix, uint32_t panel)
{
    return cpu->weights.bytes + matrix->offset +
           panel * panel_bytes(&cpu->format, matrix->spec.columns);
}

static struct panel_span locate_row(const struct cpu *cpu, const struct matrix *matrix,
                                    uint32_t row)
{
    uint32_t panel = row / TILE_COLUMNS;
    uint32_t lane = row % TILE_COLUMNS;
    if (matrix->spec.gated) {
        uint32_t half = matrix->spec.rows / 2;
        uint32_t output = row % half;
        panel = output / GATE_LANES;
        lane = output % GATE_LANES + (row < half ? 0 : GATE_LANES);
    }
    return (struct panel_span){
        .panel = matrix_panel(cpu, matrix, panel),
        .lane = lane,
        .count = matrix->spec.columns,
    };
}

void matrix_read_row(const struct cpu *cpu, const struct matrix *matrix, uint32_t row,
                     float *values)
{
    panel_read(&cpu->format, locate_row(cpu, matrix, row), values);
}

void *cpu_staging(struct backend *backend, uint32_t lane)
{
    return cpu_of(backend)->staging.bytes + (size_t)lane * LOAD_LANE_BYTES;
}

bool cpu_write_rows(struct backend *backend, struct matrix *matrix, const struct matrix_rows *rows,
                    struct error *err)
{
    const struct cpu *cpu = cpu_of(backend);
    if (rows->dtype == DTYPE_FP8)
        return refuse_fp8(err);
    if (!matrix_check_rows(&matrix->spec, rows, err))
        return false;
    size_t row_bytes = matrix->spec.columns * dtype_size(rows->dtype);
    const char *source = cpu_staging(backend, rows->lane);
    for (uint32_t row = 0; row < rows->count; row++, source += row_bytes)
        panel_write(&cpu->format, locate_row(cpu, matrix, rows->first + row), source, rows->dtype);
    return true;
}

bool cpu_randomize_rows(struct backend *backend, struct matrix *matrix,
                        const struct random_rows *rows, struct error *err)
{
    const struct cpu *cpu = cpu_of(backend);
    if (!matrix_check_range(&matrix->spec, rows->first, rows->count, err))
        return false;
    for (uint32_t row = 0; row < rows->count; row++) {
        struct panel_span span = locate_row(cpu, matrix, rows->first + row);
        for (; span.first < matrix->spec.columns; span.first += span.count) {
            float values[256];
            span.count = MIN(matrix->spec.columns - span.first, (uint32_t)COUNT_OF(values));
            for (uint32_t i = 0; i < span.count; i++)
                values[i] = rows->deviation * weight_noise(rows->seed, rows->noise_row + row,
                                                           rows->noise_column + span.first + i);
            panel_write(&cpu->format, span, values, DTYPE_FLOAT32);
        }
    }
    return true;
}

bool cpu_write_vector(struct backend *backend, struct vector *vector, const float *values,
                      struct error *err)
{
    (void)backend;
    (void)err;
    memcpy(vector->values, values, vector->length * sizeof(float));
    return true;
}

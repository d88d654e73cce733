#include "kernels/cpu/memory/weights.h"

#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/invariant.h"
#include "base/scoped.h"
#include "kernels/cpu/calls.h"
#include "kernels/noise.h"

enum {
    GATE_LANES = TILE_COLUMNS / 2
};

static const uint64_t most_matrix_values = 1ULL << 40; /* So that no sum of sizes overflows. */

static bool check_spec(const struct cpu *cpu, const struct matrix_spec *spec, struct error *err)
{
    if (!matrix_check_format(spec, cpu->base.config.arithmetic.dtype, err))
        return false;
    if (spec->in_host_memory)
        return error_set(err, ERROR_UNSUPPORTED,
                         "offloading needs a GPU; on the CPU all weights are in host memory");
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
        .format = cpu->format,
        .offset = cpu->matrix_bytes,
        .panel_count = (uint32_t)DIVIDE_UP((size_t)spec->rows, TILE_COLUMNS),
    };
    if (matrix_is_fp8(spec))
        matrix->format = (struct panel_format){cpu->routines, ELEMENT_E4M3, .paired = false};
    cpu->matrices = matrix;
    cpu->matrix_bytes += weight_format_bytes(
        spec->format, (uint64_t)matrix->panel_count * TILE_COLUMNS, spec->columns);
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
           panel * panel_bytes(&matrix->format, matrix->spec.columns);
}

float *matrix_scales(const struct cpu *cpu, const struct matrix *matrix, uint32_t panel)
{
    float *scales = (float *)matrix_panel(cpu, matrix, matrix->panel_count);
    return scales + (size_t)panel * TILE_COLUMNS;
}

/* Among all the lanes of the matrix's panels. */
static uint32_t lane_of_row(const struct matrix *matrix, uint32_t row)
{
    if (!matrix->spec.gated)
        return row;
    uint32_t half = matrix->spec.rows / 2;
    uint32_t output = row % half;
    return output / GATE_LANES * TILE_COLUMNS + output % GATE_LANES + (row < half ? 0 : GATE_LANES);
}

static struct panel_span locate_row(const struct cpu *cpu, const struct matrix *matrix,
                                    uint32_t row)
{
    uint32_t lane = lane_of_row(matrix, row);
    return (struct panel_span){
        .panel = matrix_panel(cpu, matrix, lane / TILE_COLUMNS),
        .lane = lane % TILE_COLUMNS,
        .count = matrix->spec.columns,
    };
}

void matrix_read_row(const struct cpu *cpu, const struct matrix *matrix, uint32_t row,
                     float *values)
{
    assert(!matrix_is_fp8(&matrix->spec));
    panel_read(&matrix->format, locate_row(cpu, matrix, row), values);
}

/* The values are stored as they are, and `scale` with them if the format has one. */
static void store_row(const struct cpu *cpu, const struct matrix *matrix, uint32_t row,
                      const void *values, enum element element, float scale)
{
    panel_write(&matrix->format, locate_row(cpu, matrix, row), values, element);
    if (matrix_is_fp8(&matrix->spec))
        matrix_scales(cpu, matrix, 0)[lane_of_row(matrix, row)] = scale;
}

/* Consumes the values. */
static void store_floats(const struct cpu *cpu, const struct matrix *matrix, uint32_t row,
                         float *values)
{
    float scale = 1;
    if (matrix_is_fp8(&matrix->spec))
        scale = cpu->routines->fit_to_e4m3(values, values, matrix->spec.columns);
    store_row(cpu, matrix, row, values, ELEMENT_FLOAT32, scale);
}

void *cpu_staging(struct backend *backend, uint32_t lane)
{
    return cpu_of(backend)->staging.bytes + (size_t)lane * LOAD_LANE_BYTES;
}

bool cpu_write_rows(struct backend *backend, struct matrix *matrix, const struct matrix_rows *rows,
                    struct error *err)
{
    const struct cpu *cpu = cpu_of(backend);
    if (!matrix_check_rows(&matrix->spec, rows, err))
        return false;
    size_t columns = matrix->spec.columns;
    SCOPED_MEMORY float *values = malloc(columns * sizeof *values);
    if (!values)
        return error_out_of_memory(err);

    bool keeps_scaling = (rows->scales != NULL) == matrix_is_fp8(&matrix->spec);
    const char *source = cpu_staging(backend, rows->lane);
    for (uint32_t i = 0; i < rows->count; i++, source += columns * element_bytes(rows->element)) {
        float scale = rows->scales ? rows->scales[i] : 1;
        if (keeps_scaling) {
            store_row(cpu, matrix, rows->first + i, source, rows->element, scale);
            continue;
        }
        cpu->routines->widen(values, source, columns, rows->element);
        cpu->routines->scale(values, scale, columns);
        store_floats(cpu, matrix, rows->first + i, values);
    }
    return true;
}

bool cpu_randomize_rows(struct backend *backend, struct matrix *matrix,
                        const struct random_rows *rows, struct error *err)
{
    if (!matrix_check_range(&matrix->spec, rows->first, rows->count, err))
        return false;
    SCOPED_MEMORY float *values = malloc(matrix->spec.columns * sizeof *values);
    if (!values)
        return error_out_of_memory(err);
    for (uint32_t row = 0; row < rows->count; row++) {
        for (uint32_t i = 0; i < matrix->spec.columns; i++)
            values[i] = rows->deviation *
                        weight_noise(rows->seed, rows->noise_row + row, rows->noise_column + i);
        store_floats(cpu_of(backend), matrix, rows->first + row, values);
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

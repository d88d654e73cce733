/* Declares activations, and is the tests' way in and out of them. memory.c gives them their rows.
 */
#include <stdlib.h>
#include <string.h>

#include "kernels/cpu/calls.h"
#include "kernels/cpu/state.h"

struct activation *cpu_declare_activation(struct backend *backend, struct activation_spec spec,
                                          struct error *err)
{
    struct cpu_activation *activation = malloc(sizeof *activation);
    if (!activation) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    *activation = (struct cpu_activation){
        .base = {.spec = spec, .columns = spec.width, .next = backend->activations},
        .rows.stride = ROUND_UP((size_t)spec.width, TILE_COLUMNS),
    };
    backend->activations = &activation->base;
    return &activation->base;
}

static bool check_room(const struct backend *backend, const struct activation *activation,
                       uint32_t row_count, struct error *err)
{
    uint32_t room = activation_rows(&activation->spec, &backend->config.limits);
    if (row_count > room)
        return error_set(err, ERROR_INVALID, "the activation has %u rows, not %u", room, row_count);
    return true;
}

bool cpu_write_activation(struct backend *backend, struct activation *activation,
                          uint32_t row_count, uint32_t columns, const float *values,
                          struct error *err)
{
    if (!check_room(backend, activation, row_count, err))
        return false;
    const struct cpu *cpu = cpu_of(backend);
    enum activation_kind kind = activation->spec.kind;
    const struct rows *rows = rows_to_write(activation, kind, columns);
    enum element precision = activation_is_fp32(kind) ? ELEMENT_FLOAT32 : cpu->format.element;
    for (size_t row = 0; row < row_count; row++)
        cpu->routines->round(row_of(rows, row), values + row * columns, columns, precision);
    return true;
}

bool cpu_read_activation(struct backend *backend, const struct activation *activation,
                         uint32_t row_count, uint32_t columns, float *values, struct error *err)
{
    if (!check_room(backend, activation, row_count, err))
        return false;
    const struct rows *rows = rows_to_read(activation, activation->spec.kind, columns);
    for (size_t row = 0; row < row_count; row++)
        memcpy(values + row * columns, row_of(rows, row), columns * sizeof(float));
    return true;
}

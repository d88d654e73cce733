/* The tests' way in and out of the activations. */
#include <string.h>

#include "kernels/cpu/calls.h"
#include "kernels/cpu/state.h"

static bool check_room(const struct backend_config *config, enum activation activation,
                       uint32_t row_count, struct error *err)
{
    uint32_t room =
        activation == ACTIVATION_LOGITS ? config->limits.max_outputs : config->limits.max_rows;
    if (row_count > room)
        return error_set(err, ERROR_INVALID, "the activation has %u rows, not %u", room, row_count);
    return true;
}

bool cpu_write_activation(struct backend *backend, enum activation activation, uint32_t row_count,
                          const float *values, struct error *err)
{
    if (!check_room(&backend->config, activation, row_count, err))
        return false;
    const struct cpu *cpu = cpu_of(backend);
    const struct rows *rows = &cpu->activations[activation];
    bool exact = activation == ACTIVATION_RESIDUAL || activation == ACTIVATION_LOGITS;
    enum element precision = exact ? ELEMENT_FLOAT32 : cpu->format.element;
    for (uint32_t row = 0; row < row_count; row++)
        cpu->routines->round(row_of(rows, row), values + row * rows->width, rows->width, precision);
    return true;
}

bool cpu_read_activation(struct backend *backend, enum activation activation, uint32_t row_count,
                         float *values, struct error *err)
{
    if (!check_room(&backend->config, activation, row_count, err))
        return false;
    const struct rows *rows = &cpu_of(backend)->activations[activation];
    for (uint32_t row = 0; row < row_count; row++)
        memcpy(values + row * rows->width, row_of(rows, row), rows->width * sizeof(float));
    return true;
}

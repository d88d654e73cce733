#include "runtime/model/weights/loader.h"

static bool read_gains(const struct weights *weights, const struct piece *piece, float *gains,
                       struct error *err)
{
    if (piece->weight && !tensor_read_floats(piece->weight, 0, piece->rows.count, gains, err))
        return false;
    if (!piece->weight || weights->architecture->family->gains_less_one) {
        for (uint32_t i = 0; i < piece->rows.count; i++)
            gains[i] += 1;
    }
    return true;
}

static bool read_biases(const struct module *module, float *biases, struct error *err)
{
    for (uint32_t i = 0; i < module->piece_count; i++) {
        const struct piece *piece = &module->pieces[i];
        if (piece->bias &&
            !tensor_read_floats(piece->bias, piece->rows.first, piece->rows.count, biases, err))
            return false;
        biases += piece->rows.count;
    }
    return true;
}

static bool load_module_vectors(const struct weights *weights, const struct module *module,
                                struct backend *backend, struct error *err)
{
    if (!module->gain && !module->bias)
        return true;
    SCOPED_MEMORY float *gains = calloc(module->spec.rows, sizeof *gains);
    SCOPED_MEMORY float *biases = calloc(module->spec.rows, sizeof *biases);
    if (!gains || !biases)
        return error_out_of_memory(err);

    if (module->gain) {
        if (!read_gains(weights, &module->pieces[0], gains, err) ||
            !backend->calls->write_vector(backend, module->gain, gains, err))
            return false;
    }
    if (!module->bias)
        return true;
    return read_biases(module, biases, err) &&
           backend->calls->write_vector(backend, module->bias, biases, err);
}

bool load_rotation(const struct rotation *rotation, struct vector *vector, struct backend *backend,
                   struct error *err)
{
    uint32_t context = backend->config.arithmetic.max_context;
    SCOPED_MEMORY float *table = malloc((size_t)context * rotation->size * sizeof *table);
    if (!table)
        return error_out_of_memory(err);
    rotation_fill_table(rotation, context, table);
    return backend->calls->write_vector(backend, vector, table, err);
}

bool load_vectors(const struct weights *weights, struct backend *backend, struct error *err)
{
    for (uint32_t i = 0; i < weights->module_count; i++) {
        if (!load_module_vectors(weights, &weights->modules[i], backend, err))
            return false;
    }
    return true;
}

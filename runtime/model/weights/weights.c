#include "runtime/model/weights/weights.h"

#include "base/arithmetic.h"
#include "runtime/model/weights/tensor_check.h"

static struct weight_format choose_format(const struct module *module, bool wants_fp8,
                                          enum dtype dtype)
{
    bool fp8 = wants_fp8;
    for (uint32_t i = 0; i < module->piece_count; i++)
        fp8 |= module->pieces[i].scale != NULL;
    return fp8 && module->kind == MODULE_PRODUCT ? row_scaled_fp8()
                                                 : unscaled_format(element_of(dtype));
}

/* Spread evenly, so that the link has a resident layer's time to fetch the next offloaded one. */
static void offload_layers(struct weights *weights, uint64_t offload_bytes)
{
    uint64_t layer_count = weights->architecture->layer_count;
    uint64_t all_bytes = 0;
    for (uint32_t i = 0; i < weights->module_count; i++) {
        if (weights->modules[i].kind == MODULE_PRODUCT)
            all_bytes += module_matrix_bytes(&weights->modules[i]);
    }
    if (all_bytes == 0)
        return;

    uint64_t count = DIVIDE_UP(MIN(offload_bytes, all_bytes) * layer_count, all_bytes);
    for (uint32_t i = 0; i < weights->module_count; i++) {
        struct module *module = &weights->modules[i];
        uint64_t layer = module->layer;
        bool offloaded = (layer + 1) * count / layer_count > layer * count / layer_count;
        module->spec.in_host_memory = offloaded && module->kind == MODULE_PRODUCT;
    }
}

bool weights_settle(struct weights *weights, const struct checkpoint *checkpoint,
                    const struct share *share, struct error *err)
{
    /* An FP8 checkpoint may leave some matrices unquantized, and they stay so under any settings.
     */
    bool wants_fp8 =
        weights->architecture->fp8_checkpoint ? !checkpoint : share->arithmetic.fp8_weights;
    for (uint32_t i = 0; i < weights->module_count; i++) {
        struct module *module = &weights->modules[i];
        if (checkpoint && !module_find_tensors(module, checkpoint, err))
            return false;
        module->spec.format = choose_format(module, wants_fp8, share->arithmetic.dtype);
    }
    offload_layers(weights, share->offload_bytes);
    return true;
}

static bool declare_vector(struct backend *backend, size_t length, struct vector **vector,
                           struct error *err)
{
    *vector = backend->calls->declare_vector(backend, length, err);
    return *vector != NULL;
}

static bool declare_module(struct module *module, struct backend *backend, struct error *err)
{
    if (module->kind == MODULE_ABSENT)
        return true;
    if (module->has_bias && !declare_vector(backend, module->spec.rows, &module->bias, err))
        return false;
    if (module->kind == MODULE_NORM)
        return declare_vector(backend, module->spec.rows, &module->gain, err);
    module->matrix = backend->calls->declare_matrix(backend, &module->spec, err);
    return module->matrix != NULL;
}

bool weights_declare(struct weights *weights, struct backend *backend, struct error *err)
{
    for (uint32_t i = 0; i < weights->module_count; i++) {
        if (!declare_module(&weights->modules[i], backend, err))
            return false;
    }
    return true;
}

uint64_t weights_matrix_bytes(const struct weights *weights)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < weights->module_count; i++)
        bytes += module_matrix_bytes(&weights->modules[i]);
    return bytes;
}

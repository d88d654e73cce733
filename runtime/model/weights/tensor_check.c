#include "runtime/model/weights/tensor_check.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"

struct shape {
    uint32_t dimensions;
    const uint64_t *sizes;
};

struct shape_text {
    char text[96];
};

static struct shape shape_of(const struct tensor *tensor)
{
    return (struct shape){tensor->dimensions, tensor->shape};
}

static bool shapes_equal(struct shape a, struct shape b)
{
    return a.dimensions == b.dimensions &&
           memcmp(a.sizes, b.sizes, a.dimensions * sizeof *a.sizes) == 0;
}

static struct shape_text describe(struct shape shape)
{
    SCOPED_BUFFER sizes = {0};
    for (uint32_t i = 0; i < shape.dimensions; i++)
        buffer_printf(&sizes, "%s%" PRIu64, i ? ", " : "", shape.sizes[i]);
    struct shape_text described;
    (void)snprintf(described.text, sizeof described.text, "[%s]", buffer_string(&sizes));
    return described;
}

static bool check_type(const struct tensor *tensor, bool may_be_fp8, struct error *err)
{
    if (tensor->element != ELEMENT_NONE && (may_be_fp8 || tensor->element != ELEMENT_E4M3))
        return true;
    return error_set(err, ERROR_UNSUPPORTED, "the tensor %s is stored as %s; it may be BF16, F16%s",
                     tensor->name, tensor->type_name, may_be_fp8 ? ", F32 or F8_E4M3" : " or F32");
}

static bool find(const struct checkpoint *checkpoint, const char *module, const char *suffix,
                 struct shape wanted, bool may_be_fp8, const struct tensor **found,
                 struct error *err)
{
    const struct tensor *tensor = checkpoint_find(checkpoint, module, suffix);
    if (!tensor)
        return error_set(err, ERROR_INVALID, "the tensor %s%s is missing", module, suffix);
    if (!shapes_equal(shape_of(tensor), wanted))
        return error_set(err, ERROR_INVALID,
                         "the tensor %s has the shape %s, but config.json implies %s", tensor->name,
                         describe(shape_of(tensor)).text, describe(wanted).text);
    *found = tensor;
    return check_type(tensor, may_be_fp8, err);
}

/* Despite its name, weight_scale_inv multiplies the weights, as weight_scale does. */
static bool find_scale(struct piece *piece, const struct checkpoint *checkpoint, struct error *err)
{
    const struct tensor *scale = checkpoint_find(checkpoint, piece->name, ".weight_scale");
    if (!scale)
        scale = checkpoint_find(checkpoint, piece->name, ".weight_scale_inv");
    if (!scale)
        return error_set(err, ERROR_INVALID, "the tensor %s.weight_scale is missing", piece->name);

    bool per_row = scale->elements == piece->stored_rows && scale->shape[0] == scale->elements;
    if (scale->elements != 1 && !per_row)
        return error_set(err, ERROR_UNSUPPORTED,
                         "the tensor %s has the shape %s, but only one scale, or one for each of "
                         "the %u output channels, is supported",
                         scale->name, describe(shape_of(scale)).text, piece->stored_rows);
    piece->scale = scale;
    return check_type(scale, false, err);
}

bool module_find_tensors(struct module *module, const struct checkpoint *checkpoint,
                         struct error *err)
{
    for (uint32_t i = 0; i < module->piece_count; i++) {
        struct piece *piece = &module->pieces[i];
        const uint64_t upright[] = {piece->stored_rows, piece->stored_columns};
        const uint64_t transposed[] = {piece->stored_columns, piece->stored_rows};
        struct shape vector = {1, upright};
        struct shape weight = {2, module->transposed ? transposed : upright};
        if (module->kind == MODULE_NORM)
            weight = vector;

        bool may_be_fp8 = module->kind == MODULE_PRODUCT;
        if (!find(checkpoint, piece->name, ".weight", weight, may_be_fp8, &piece->weight, err))
            return false;
        if (piece->weight->element == ELEMENT_E4M3 && !find_scale(piece, checkpoint, err))
            return false;
        if (module->has_bias &&
            !find(checkpoint, piece->name, ".bias", vector, false, &piece->bias, err))
            return false;
    }
    return true;
}

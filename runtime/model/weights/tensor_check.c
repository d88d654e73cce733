#include "runtime/model/weights/tensor_check.h"

#include <inttypes.h>
#include <stdio.h>

struct shape {
    uint32_t dimensions;
    uint64_t sizes[2]; /* 1 for a dimension that it lacks. */
};

struct shape_text {
    char text[64];
};

static struct shape_text describe(uint32_t dimensions, const uint64_t sizes[2])
{
    struct shape_text shape = {"[]"};
    if (dimensions == 1)
        (void)snprintf(shape.text, sizeof shape.text, "[%" PRIu64 "]", sizes[0]);
    if (dimensions > 1)
        (void)snprintf(shape.text, sizeof shape.text, "[%" PRIu64 ", %" PRIu64 "%s]", sizes[0],
                       sizes[1], dimensions > 2 ? ", ..." : "");
    return shape;
}

static bool check_type(const struct tensor *tensor, bool may_be_fp8, struct error *err)
{
    if (tensor->readable && (may_be_fp8 || tensor->dtype != DTYPE_FP8))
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
    if (tensor->dimensions != wanted.dimensions || tensor->shape[0] != wanted.sizes[0] ||
        tensor->shape[1] != wanted.sizes[1])
        return error_set(err, ERROR_INVALID,
                         "the tensor %s has the shape %s, but config.json implies %s", tensor->name,
                         describe(tensor->dimensions, tensor->shape).text,
                         describe(wanted.dimensions, wanted.sizes).text);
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
                         scale->name, describe(scale->dimensions, scale->shape).text,
                         piece->stored_rows);
    piece->scale = scale;
    return check_type(scale, false, err);
}

bool module_find_tensors(struct module *module, const struct checkpoint *checkpoint,
                         struct error *err)
{
    for (uint32_t i = 0; i < module->piece_count; i++) {
        struct piece *piece = &module->pieces[i];
        struct shape vector = {1, {piece->stored_rows, 1}};
        struct shape weight = {2, {piece->stored_rows, piece->stored_columns}};
        if (module->transposed)
            weight = (struct shape){2, {piece->stored_columns, piece->stored_rows}};
        if (module->kind == MODULE_NORM)
            weight = vector;

        bool may_be_fp8 = module->kind == MODULE_PRODUCT;
        if (!find(checkpoint, piece->name, ".weight", weight, may_be_fp8, &piece->weight, err))
            return false;
        if (piece->weight->dtype == DTYPE_FP8 && !find_scale(piece, checkpoint, err))
            return false;
        if (module->has_bias &&
            !find(checkpoint, piece->name, ".bias", vector, false, &piece->bias, err))
            return false;
    }
    return true;
}

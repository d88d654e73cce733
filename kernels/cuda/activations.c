#include "kernels/cuda/activations.h"

#include "kernels/cuda/calls.h"
#include "kernels/cuda/sizes.h"

struct activation *cuda_declare_activation(struct backend *backend, struct activation_spec spec,
                                           struct error *err)
{
    if (spec.kind == ACTIVATION_RESIDUAL &&
        !check_size("hidden size", spec.width, 8, MAX_HIDDEN, err))
        return NULL;
    struct cuda_activation *activation = malloc(sizeof *activation);
    if (!activation) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    *activation = (struct cuda_activation){
        .base = {.spec = spec, .columns = spec.width, .next = backend->activations},
    };
    backend->activations = &activation->base;
    return &activation->base;
}

struct tiled rows_to_write(struct activation *activation, enum activation_kind kind,
                           uint32_t row_count, uint32_t columns)
{
    activation_begin_writing(activation, kind, columns);
    struct cuda_activation *own = cuda_activation_of(activation);
    own->rows.row_count = ROUND_UP(row_count, SWIZZLE_ROWS);
    own->fp8_current = NO_FP8;
    return own->rows;
}

struct tiled rows_to_read(const struct activation *activation, enum activation_kind kind,
                          uint32_t columns)
{
    activation_begin_reading(activation, kind, columns);
    return ((const struct cuda_activation *)activation)->rows;
}

struct tiled fp8_rows_to_write(struct cuda_activation *operand, enum fp8_form form)
{
    operand->fp8_rows.row_count = operand->rows.row_count;
    operand->fp8_current = form;
    return operand->fp8_rows;
}

uint32_t activation_row_bytes(enum activation_kind kind, uint32_t columns)
{
    switch (kind) {
    case ACTIVATION_RESIDUAL:
        return columns * sizeof(float);
    case ACTIVATION_FLOATS:
    case ACTIVATION_LOGITS:
        return padded_floats(columns) * sizeof(float);
    case ACTIVATION_OPERAND:
        return ROUND_UP(columns * VALUE_BYTES, BLOCK_BYTES);
    default:
        return columns * VALUE_BYTES;
    }
}

void activations_go_home(struct activation *list)
{
    for (; list; list = list->next)
        cuda_activation_of(list)->rows.bytes = cuda_activation_of(list)->home;
}

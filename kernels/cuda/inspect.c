/* What tests do to a back end between steps: read and write activations, and poison memory. */
#include <string.h>

#include "base/scoped.h"
#include "kernels/cuda/calls.h"
#include "kernels/cuda/formats.h"

/* Where an activation lies, and in what form. */
struct view {
    enum activation_kind kind;
    struct tiled rows;
    uint32_t columns;
};

static size_t view_bytes(const struct view *view, uint32_t row_count)
{
    size_t rows = view->kind == ACTIVATION_OPERAND ? view->rows.row_count : row_count;
    return rows * activation_row_bytes(view->kind, view->columns);
}

static size_t view_offset(const struct view *view, uint32_t row, uint32_t column)
{
    if (view->kind == ACTIVATION_OPERAND)
        return tiled_offset(view->rows.row_count, row, column * VALUE_BYTES);
    if (view->kind == ACTIVATION_RESIDUAL)
        column = residual_column(column, view->columns);
    size_t value_bytes = activation_is_fp32(view->kind) ? sizeof(float) : VALUE_BYTES;
    return view_bytes(view, row) + column * value_bytes;
}

bool cuda_write_activation(struct backend *backend, struct activation *activation,
                           uint32_t row_count, uint32_t columns, const float *values,
                           struct error *err)
{
    struct cuda_backend *cuda = cuda_of(backend);
    if (backend->config.poison)
        cuda_poison_scratch(cuda);
    cuda->preset = true;
    activations_go_home(backend->activations);
    enum activation_kind kind = activation->spec.kind;
    struct view view = {kind, rows_to_write(activation, kind, row_count, columns), columns};
    SCOPED_MEMORY char *image = calloc(1, view_bytes(&view, row_count) + 1);
    if (!image)
        return error_out_of_memory(err);
    for (uint32_t row = 0; row < row_count; row++) {
        for (uint32_t column = 0; column < columns; column++, values++) {
            uint16_t narrow = narrow_value(*values, uses_half(cuda));
            char *place = image + view_offset(&view, row, column);
            if (activation_is_fp32(kind))
                memcpy(place, values, sizeof *values);
            else
                memcpy(place, &narrow, sizeof narrow);
        }
    }
    QUEUE_CALL(&cuda->queue, cudaMemcpyAsync, view.rows.bytes, image, view_bytes(&view, row_count),
               cudaMemcpyHostToDevice, cuda->queue.stream);
    return queue_finish(&cuda->queue, err);
}

bool cuda_read_activation(struct backend *backend, const struct activation *activation,
                          uint32_t row_count, uint32_t columns, float *values, struct error *err)
{
    struct cuda_backend *cuda = cuda_of(backend);
    enum activation_kind kind = activation->spec.kind;
    struct view view = {kind, rows_to_read(activation, kind, columns), columns};
    if (kind == ACTIVATION_OPERAND && view.rows.row_count < row_count)
        return error_set(err, ERROR_INVALID, "the activation has fewer than %u rows", row_count);
    SCOPED_MEMORY char *image = malloc(view_bytes(&view, row_count) + 1);
    if (!image)
        return error_out_of_memory(err);
    QUEUE_CALL(&cuda->queue, cudaMemcpyAsync, image, view.rows.bytes, view_bytes(&view, row_count),
               cudaMemcpyDeviceToHost, cuda->queue.stream);
    if (!queue_finish(&cuda->queue, err))
        return false;
    for (uint32_t row = 0; row < row_count; row++) {
        for (uint32_t column = 0; column < columns; column++, values++) {
            const char *place = image + view_offset(&view, row, column);
            uint16_t narrow = 0;
            memcpy(&narrow, place, sizeof narrow);
            if (activation_is_fp32(kind))
                memcpy(values, place, sizeof *values);
            else
                *values = widen_value(narrow, uses_half(cuda));
        }
    }
    return true;
}

bool cuda_read_page(struct backend *backend, uint32_t page, void *bytes, struct error *err)
{
    struct cuda_backend *cuda = cuda_of(backend);
    size_t length = backend->config.cache.stripe_bytes;
    const char *first_stripe = cuda->memory.pool.bytes + page * length;
    for (size_t stripe = 0; stripe < backend->config.cache.stripe_count; stripe++)
        QUEUE_CALL(&cuda->queue, cudaMemcpyAsync, (char *)bytes + stripe * length,
                   first_stripe + stripe * stripe_stride(&backend->config), length,
                   cudaMemcpyDeviceToHost, cuda->queue.stream);
    return queue_finish(&cuda->queue, err);
}

/* All bits set is a NaN in every format. Activations that a test wrote for this step are spared. */
void cuda_poison_scratch(struct cuda_backend *cuda)
{
    struct region *scratch = &cuda->memory.scratch;
    if (!cuda->preset)
        QUEUE_CALL(&cuda->queue, cudaMemsetAsync, scratch->bytes, 0xFF, scratch->size,
                   cuda->queue.stream);
    cuda->preset = false;
}

/* What tests do to a back end between steps: read and write activations, and poison memory. */
#include <string.h>

#include "base/scoped.h"
#include "kernels/cuda/calls.h"
#include "kernels/cuda/formats.h"
#include "kernels/cuda/sizes.h"

/* Where an activation lies, and in what form. */
struct view {
    char *bytes;
    struct tiled *tiled; /* NULL if its rows are dense. */
    uint32_t columns;
    uint32_t row_bytes;
    bool floats;
    bool is_residual;
};

static uint32_t value_bytes(bool floats)
{
    return floats ? sizeof(float) : VALUE_BYTES;
}

static struct view dense_view(void *bytes, uint32_t columns, uint32_t stride, bool floats)
{
    return (struct view){bytes, NULL, columns, stride * value_bytes(floats), floats, false};
}

static struct view tiled_view(struct tiled *tiled, uint32_t columns)
{
    return (struct view){tiled->bytes, tiled, columns, tiled_row_bytes(columns), false, false};
}

static struct view residual_view(float *values, uint32_t hidden)
{
    struct view view = dense_view(values, hidden, hidden, true);
    view.is_residual = true;
    return view;
}

static struct view view_of(struct cuda_backend *cuda, enum activation activation)
{
    const struct backend_config *config = &cuda->base.config;
    const struct backend_shape *shape = &config->shape;
    struct scratch *scratch = &cuda->scratch;
    switch (activation) {
    case ACTIVATION_RESIDUAL:
        return residual_view(current_residual(cuda), shape->hidden);
    case ACTIVATION_DELTA:
        return dense_view(scratch->delta, shape->hidden, shape->hidden, false);
    case ACTIVATION_NORMED:
        return tiled_view(&scratch->normed, shape->hidden);
    case ACTIVATION_QUERY:
        return dense_view(scratch->query, attended_width(shape), attended_width(shape), false);
    case ACTIVATION_ATTENDED:
        return tiled_view(current_attended(cuda), attended_width(shape));
    case ACTIVATION_INNER:
        return tiled_view(&scratch->inner, shape->inner);
    default:
        return dense_view(scratch->logits, config->limits.vocabulary, logits_stride(config), true);
    }
}

static size_t view_bytes(const struct view *view, uint32_t row_count)
{
    return (size_t)(view->tiled ? view->tiled->row_count : row_count) * view->row_bytes;
}

static size_t view_offset(const struct view *view, uint32_t row, uint32_t column)
{
    if (view->tiled)
        return tiled_offset(view->tiled->row_count, row, column * VALUE_BYTES);
    if (view->is_residual)
        column = residual_column(column, view->columns);
    return (size_t)row * view->row_bytes + (size_t)column * value_bytes(view->floats);
}

bool cuda_write_activation(struct backend *backend, enum activation activation, uint32_t row_count,
                           const float *values, struct error *err)
{
    struct cuda_backend *cuda = cuda_of(backend);
    if (backend->config.poison)
        cuda_poison_scratch(cuda);
    cuda->preset = true;
    cuda->kept = false;
    cuda->normed_is_quantized = false;
    struct view view = view_of(cuda, activation);
    if (view.tiled)
        view.tiled->row_count = ROUND_UP(row_count, SWIZZLE_ROWS);
    SCOPED_MEMORY char *image = calloc(1, view_bytes(&view, row_count) + 1);
    if (!image)
        return error_out_of_memory(err);
    for (uint32_t row = 0; row < row_count; row++) {
        for (uint32_t column = 0; column < view.columns; column++, values++) {
            uint16_t narrow = narrow_value(*values, uses_half(cuda));
            char *place = image + view_offset(&view, row, column);
            if (view.floats)
                memcpy(place, values, sizeof *values);
            else
                memcpy(place, &narrow, sizeof narrow);
        }
    }
    QUEUE_CALL(&cuda->queue, cudaMemcpyAsync, view.bytes, image, view_bytes(&view, row_count),
               cudaMemcpyHostToDevice, cuda->queue.stream);
    return queue_finish(&cuda->queue, err);
}

bool cuda_read_activation(struct backend *backend, enum activation activation, uint32_t row_count,
                          float *values, struct error *err)
{
    struct cuda_backend *cuda = cuda_of(backend);
    struct view view = view_of(cuda, activation);
    if (view.tiled && view.tiled->row_count < row_count)
        return error_set(err, ERROR_INVALID, "the activation has fewer than %u rows", row_count);
    SCOPED_MEMORY char *image = malloc(view_bytes(&view, row_count) + 1);
    if (!image)
        return error_out_of_memory(err);
    QUEUE_CALL(&cuda->queue, cudaMemcpyAsync, image, view.bytes, view_bytes(&view, row_count),
               cudaMemcpyDeviceToHost, cuda->queue.stream);
    if (!queue_finish(&cuda->queue, err))
        return false;
    for (uint32_t row = 0; row < row_count; row++) {
        for (uint32_t column = 0; column < view.columns; column++, values++) {
            const char *place = image + view_offset(&view, row, column);
            uint16_t narrow = 0;
            memcpy(&narrow, place, sizeof narrow);
            if (view.floats)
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
    size_t width = page_layer_bytes(&backend->config.shape);
    for (size_t layer = 0; layer < backend->config.shape.page_layers; layer++)
        QUEUE_CALL(&cuda->queue, cudaMemcpyAsync, (char *)bytes + layer * width,
                   cuda->memory.pool.bytes +
                       (layer * cuda->base.config.limits.page_count + page) * width,
                   width, cudaMemcpyDeviceToHost, cuda->queue.stream);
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

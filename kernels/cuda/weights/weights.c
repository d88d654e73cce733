/* Declares weights and brings their values to the card. */
#include <stdlib.h>

#include "kernels/cuda/calls.h"
#include "kernels/cuda/sizes.h"

static bool check_spec(const struct cuda_backend *cuda, const struct matrix_spec *spec,
                       struct error *err)
{
    if (!matrix_check_format(spec, cuda->base.config.arithmetic.dtype, err))
        return false;
    if (spec->columns % 8)
        return error_set(err, ERROR_UNSUPPORTED,
                         "a matrix has %u columns; on CUDA they must be a multiple of 8",
                         spec->columns);
    if (matrix_is_fp8(spec) && !cuda->queue.card.hopper)
        return error_set(err, ERROR_UNSUPPORTED,
                         "FP8 weights need the kernels for compute capability 9.0 (H100, H200), "
                         "which are not in use on this %s",
                         cuda->base.device_name);
    return true;
}

struct matrix *cuda_declare_matrix(struct backend *backend, const struct matrix_spec *spec,
                                   struct error *err)
{
    struct cuda_backend *cuda = cuda_of(backend);
    if (!check_spec(cuda, spec, err))
        return NULL;
    struct matrix *matrix = calloc(1, sizeof *matrix);
    if (!matrix) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    uint32_t row_count = ROUND_UP(spec->rows, WEIGHT_ROW_UNIT);
    matrix->spec = *spec;
    matrix->depth =
        (uint32_t)DIVIDE_UP(spec->columns * element_bytes(spec->format.element), BLOCK_BYTES);
    matrix->stored = (struct stored_matrix){
        .values.row_count = row_count,
        .has_blocks = matrix_has_blocks(spec),
        .columns = spec->columns,
        .gate_rows = spec->gated ? spec->rows / 2 : 0,
    };
    if (spec->in_host_memory)
        offload_add(&cuda->offload, &matrix->offloaded, matrix_bytes(matrix));
    cuda->weights.fp8_form = MAX(cuda->weights.fp8_form, fp8_form_for(spec));
    matrix->next = cuda->weights.matrices;
    cuda->weights.matrices = matrix;
    return matrix;
}

struct vector *cuda_declare_vector(struct backend *backend, size_t length, struct error *err)
{
    struct weights *weights = &cuda_of(backend)->weights;
    struct vector *vector = malloc(sizeof *vector);
    if (!vector) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    *vector = (struct vector){.length = length, .next = weights->vectors};
    weights->vectors = vector;
    return vector;
}

void *cuda_staging(struct backend *backend, uint32_t lane)
{
    return cuda_of(backend)->weights.lanes[lane].host;
}

static struct stored_matrix stored_expert(const struct matrix *matrix, uint32_t expert)
{
    struct stored_matrix stored = matrix->stored;
    stored.values.bytes += expert * expert_bytes(matrix);
    if (stored.scales)
        stored.scales += (size_t)expert * expert_scales(matrix);
    return stored;
}

bool cuda_write_rows(struct backend *backend, struct matrix *matrix, const struct matrix_rows *rows,
                     struct error *err)
{
    struct cuda_backend *cuda = cuda_of(backend);
    if (!matrix_check_rows(&matrix->spec, rows, err) || !select_card(cuda, err))
        return false;

    struct lane *lane = &cuda->weights.lanes[rows->lane];
    struct queue *queue = &lane->queue;
    size_t bytes = (size_t)rows->count * matrix->spec.columns * element_bytes(rows->element);
    size_t scale_count =
        (size_t)rows->count * row_scale_count(matrix->spec.format, matrix->spec.columns);
    struct fill_launch fill = {
        .matrix = stored_expert(matrix, rows->expert),
        .half = uses_half(cuda),
        .first_row = rows->first,
        .row_count = rows->count,
        .source = lane->device,
        .source_element = rows->element,
        .source_scales = (void *)(lane->device + LOAD_LANE_BYTES),
    };
    QUEUE_CALL(queue, cudaMemcpyAsync, lane->device, lane->host, bytes, cudaMemcpyHostToDevice,
               queue->stream);
    if (rows->scales)
        QUEUE_CALL(queue, cudaMemcpyAsync, lane->device + LOAD_LANE_BYTES, rows->scales,
                   scale_count * sizeof(float), cudaMemcpyHostToDevice, queue->stream);
    launch_fill(queue, &fill);
    return queue_finish(queue, err);
}

bool cuda_randomize_rows(struct backend *backend, struct matrix *matrix,
                         const struct random_rows *rows, struct error *err)
{
    struct cuda_backend *cuda = cuda_of(backend);
    if (!matrix_check_range(&matrix->spec, rows->expert, rows->first, rows->count, err))
        return false;
    struct fill_launch fill = {
        .matrix = stored_expert(matrix, rows->expert),
        .half = uses_half(cuda),
        .first_row = rows->first,
        .row_count = rows->count,
        .random = *rows,
    };
    launch_fill(&cuda->queue, &fill);
    return queue_check(&cuda->queue, err);
}

bool cuda_write_vector(struct backend *backend, struct vector *vector, const float *values,
                       struct error *err)
{
    struct queue *queue = &cuda_of(backend)->queue;
    QUEUE_CALL(queue, cudaMemcpyAsync, vector->values, values, vector->length * sizeof *values,
               cudaMemcpyHostToDevice, queue->stream);
    return queue_finish(queue, err);
}

void cuda_release_weights(struct cuda_backend *cuda)
{
    struct weights *weights = &cuda->weights;
    while (weights->matrices) {
        struct matrix *matrix = weights->matrices;
        weights->matrices = matrix->next;
        free(matrix);
    }
    while (weights->vectors) {
        struct vector *vector = weights->vectors;
        weights->vectors = vector->next;
        free(vector);
    }
}

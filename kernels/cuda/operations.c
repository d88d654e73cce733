/* The operations of kernels/operations.h, each as one or two kernels. */
#include "kernels/cuda/calls.h"
#include "kernels/cuda/product/tiling.h"
#include "kernels/cuda/rows/rows.h"
#include "kernels/cuda/sizes.h"

static const float *values_of(const struct vector *vector)
{
    return vector ? vector->values : NULL;
}

static struct device_norm on_device(const struct norm *norm)
{
    return (struct device_norm){values_of(norm->gain), values_of(norm->bias), norm->epsilon,
                                norm->centered};
}

static struct heads heads_of(const struct backend_shape *shape)
{
    return (struct heads){shape->head_size, shape->query_heads, shape->heads_per_kv,
                          shape->head_offset};
}

static struct layer_cache cache_at(const struct cuda_backend *cuda, struct cache_place place)
{
    const struct backend_shape *shape = &cuda->base.config.shape;
    size_t layer_bytes = (size_t)cuda->base.config.limits.page_count * page_layer_bytes(shape);
    return (struct layer_cache){cuda->memory.pool.bytes + place.layer * layer_bytes,
                                shape->kv_heads, padded_head_size(shape), place.group};
}

/* Packs an activation that is about to be written to the rows that it will have. */
static struct tiled for_rows(struct tiled *activation, uint32_t row_count)
{
    activation->row_count = ROUND_UP(row_count, SWIZZLE_ROWS);
    return *activation;
}

static void quantize_input(struct cuda_backend *cuda, const struct matrix *weights,
                           struct product_launch *product)
{
    struct quantize_launch quantize = {
        .row_count = cuda->row_count,
        .columns = weights->spec.columns,
        .half = uses_half(cuda),
        .input = product->input,
        .output = for_rows(&cuda->scratch.quantized, cuda->row_count),
        .scales = cuda->scratch.quantized_scales,
    };
    bool normed = product->input.bytes == cuda->scratch.normed.bytes;
    if (!normed || !cuda->normed_is_quantized)
        launch_quantize(&cuda->queue, &quantize);
    cuda->normed_is_quantized = normed;
    product->format = PRODUCT_FP8;
    product->input = quantize.output;
    product->input_scales = quantize.scales;
    product->weight_scales = weights->stored.scales;
}

/* `product` has its input, bias and output set. */
static void multiply(struct cuda_backend *cuda, const struct matrix *weights,
                     struct product_launch product)
{
    if (!cuda->row_count)
        return;
    product.format = plain_format(cuda);
    product.half = uses_half(cuda);
    product.row_count = cuda->row_count;
    product.depth = weights->depth;
    product.weights = weights->stored.values;
    product.output_count = weights->spec.gated ? weights->spec.rows / 2 : weights->spec.rows;
    if (matrix_is_fp8(&weights->spec))
        quantize_input(cuda, weights, &product);

    const struct offloaded *offloaded = &weights->offloaded;
    if (offloaded->berth)
        product.weights.bytes = offload_acquire(&cuda->offload, &cuda->queue, offloaded);
    struct tiling_choice choice = choose_tiling(&cuda->queue.card, &product);
    launch_product(&cuda->queue, &product, &choice);
    if (offloaded->berth)
        offload_release(&cuda->offload, &cuda->queue, offloaded);
}

static void embed(struct backend *backend, const struct embed_args *args)
{
    struct cuda_backend *cuda = cuda_of(backend);
    const struct backend_config *config = &backend->config;
    struct embed_launch launch = {
        .row_count = cuda->row_count,
        .hidden = config->shape.hidden,
        .rows = cuda->batch.rows,
        .slot_tokens = cuda->slot_tokens,
        .table = args->table->stored.values,
        .first_token = config->shape.vocabulary_starts[config->rank],
        .token_count = args->table->spec.rows,
        .delta = cuda->scratch.delta,
    };
    launch_embed(&cuda->queue, &launch);
}

static void update_residual(struct backend *backend, const struct residual_args *args)
{
    struct cuda_backend *cuda = cuda_of(backend);
    struct residual_launch launch = {
        .row_count = cuda->row_count,
        .hidden = backend->config.shape.hidden,
        .half = uses_half(cuda),
        .first = args->first,
        .scale = args->scale,
        .delta = cuda_gather_delta(cuda),
        .bias = values_of(args->bias),
        .post_norm = on_device(&args->post_norm),
        .positions = args->positions ? args->positions->stored.values : (struct tiled){0},
        .rows = cuda->batch.rows,
        .norm = on_device(&args->norm),
        .residual = current_residual(cuda),
        .normed = for_rows(&cuda->scratch.normed, cuda->row_count),
    };
    cuda->normed_is_quantized = cuda->weights.has_fp8;
    if (cuda->normed_is_quantized) {
        launch.quantized = for_rows(&cuda->scratch.quantized, cuda->row_count);
        launch.scales = cuda->scratch.quantized_scales;
    }
    launch_residual(&cuda->queue, &launch);
}

static void project_qkv(struct backend *backend, const struct qkv_args *args)
{
    struct cuda_backend *cuda = cuda_of(backend);
    const struct backend_shape *shape = &backend->config.shape;
    multiply(cuda, args->weights,
             (struct product_launch){
                 .input = cuda->scratch.normed,
                 .bias = values_of(args->bias),
                 .output_kind = OUTPUT_DENSE,
                 .output = cuda->scratch.qkv,
                 .output_stride = qkv_width(shape),
                 /* L2 must write back the layer's activations at some time. Here memory has time
                  * to spare, and in attention it has none. */
                 .sweeps_cache = cuda->row_count > MEMORY_BOUND_ROWS,
             });
    struct cache_launch launch = {
        .row_count = cuda->row_count,
        .half = uses_half(cuda),
        .heads = heads_of(shape),
        .rows = cuda->batch.rows,
        .words = cuda->batch.words,
        .qkv = cuda->scratch.qkv,
        .query_norm = on_device(&args->query_norm),
        .key_norm = on_device(&args->key_norm),
        .rotation = values_of(args->rotation),
        .rotary_size = args->rotation ? args->rotary_size : 0,
        .query = cuda->scratch.query,
        .cache = cache_at(cuda, args->cache),
    };
    if (launch.rotary_size % 4) {
        struct error cause;
        error_write(
            &cause, ERROR_UNSUPPORTED,
            "the model rotates %u values of each head; on CUDA that must be a multiple of 4",
            launch.rotary_size);
        queue_fail(&cuda->queue, &cause);
    }
    launch_cache(&cuda->queue, &launch);
}

/* A product reads its input's last block whole. */
static void clear_padding(struct queue *queue, struct tiled matrix, uint32_t columns)
{
    size_t block_bytes = (size_t)matrix.row_count * BLOCK_BYTES;
    if (columns % BLOCK_VALUES)
        QUEUE_CALL(queue, cudaMemsetAsync, matrix.bytes + columns / BLOCK_VALUES * block_bytes, 0,
                   block_bytes, queue->stream);
}

static void attend(struct backend *backend, const struct attend_args *args)
{
    struct cuda_backend *cuda = cuda_of(backend);
    const struct backend_shape *shape = &backend->config.shape;
    struct attend_launch launch = {
        .half = uses_half(cuda),
        .heads = heads_of(shape),
        .scale = args->scale,
        .window = args->window,
        .query = cuda->scratch.query,
        .cache = cache_at(cuda, args->cache),
        .words = cuda->batch.words,
        .attended = for_rows(&cuda->scratch.attended, cuda->row_count),
        .decode_task_count = cuda->batch.decode_task_count,
        .decode_tasks = cuda->batch.decode_tasks,
        .parts = cuda->scratch.attention_parts,
        .arrivals = cuda->arrivals,
        .prefill_task_count = cuda->batch.prefill_task_count,
        .prefill_tasks = cuda->batch.prefill_tasks,
    };
    clear_padding(&cuda->queue, launch.attended, attended_width(shape));
    if (cuda->batch.decodes)
        launch_decode(&cuda->queue, &launch);
    launch_prefill(&cuda->queue, &launch);
}

static void keep_outputs(struct backend *backend)
{
    struct cuda_backend *cuda = cuda_of(backend);
    if (cuda->batch.output_count == cuda->row_count)
        return;
    cuda->row_count = cuda->batch.output_count;
    cuda->kept = true;
    struct keep_launch launch = {
        .output_count = cuda->row_count,
        .output_rows = cuda->batch.output_rows,
        .hidden = backend->config.shape.hidden,
        .attended_bytes = tiled_row_bytes(attended_width(&backend->config.shape)),
        .residual = cuda->scratch.residual,
        .kept_residual = cuda->scratch.kept_residual,
        .attended = cuda->scratch.attended,
        .kept_attended = for_rows(&cuda->scratch.kept_attended, cuda->row_count),
    };
    launch_keep(&cuda->queue, &launch);
}

static void project_inner(struct backend *backend, const struct inner_args *args)
{
    struct cuda_backend *cuda = cuda_of(backend);
    struct tiled inner = for_rows(&cuda->scratch.inner, cuda->row_count);
    multiply(cuda, args->weights,
             (struct product_launch){
                 .input = cuda->scratch.normed,
                 .bias = values_of(args->bias),
                 .nonlinearity = args->nonlinearity,
                 .output_kind = args->weights->spec.gated ? OUTPUT_GATED : OUTPUT_ACTIVATED,
                 .output = inner.bytes,
                 .output_stride = inner.row_count,
             });
}

static void project_delta(struct backend *backend, const struct delta_args *args)
{
    struct cuda_backend *cuda = cuda_of(backend);
    bool inner = args->input == ACTIVATION_INNER;
    multiply(cuda, args->weights,
             (struct product_launch){
                 .input = inner ? cuda->scratch.inner : *current_attended(cuda),
                 .output_kind = OUTPUT_DENSE,
                 .output = cuda->scratch.delta,
                 .output_stride = backend->config.shape.hidden,
             });
}

static void project_logits(struct backend *backend, const struct logits_args *args)
{
    struct cuda_backend *cuda = cuda_of(backend);
    bool shared = backend->config.arithmetic.rank_count > 1;
    multiply(cuda, args->weights,
             (struct product_launch){
                 .input = cuda->scratch.normed,
                 .output_kind = OUTPUT_FLOATS,
                 .output = shared ? cuda->scratch.own_share : (char *)cuda->scratch.logits,
                 .output_stride = logits_share_stride(&backend->config),
             });
    if (shared)
        cuda_gather_logits(cuda);
}

const struct operations cuda_operations = {
    .embed = embed,
    .update_residual = update_residual,
    .project_qkv = project_qkv,
    .attend = attend,
    .keep_outputs = keep_outputs,
    .project_inner = project_inner,
    .project_delta = project_delta,
    .project_logits = project_logits,
};

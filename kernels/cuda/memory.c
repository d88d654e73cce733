/* Plans and allocates all of the back end's memory: one allocation for each region. The same
 * functions first measure the regions, which have no bytes yet, and then hand out their parts. */
#include "kernels/cuda/calls.h"
#include "kernels/cuda/sizes.h"

enum {
    ALIGNMENT = 1024
};

static void *carve(struct region *region, size_t bytes)
{
    char *part = region->bytes ? region->bytes + region->size : NULL;
    region->size += ROUND_UP(bytes, ALIGNMENT);
    return part;
}

static void lay_out_weights(struct cuda_backend *cuda)
{
    struct memory *memory = &cuda->memory;
    for (struct matrix *matrix = cuda->weights.matrices; matrix; matrix = matrix->next) {
        struct stored_matrix *stored = &matrix->stored;
        size_t row_count = stored->values.row_count;
        struct region *home = matrix->offloaded.berth ? &memory->host_weights : &memory->weights;
        stored->values.bytes = carve(home, matrix_bytes(matrix));
        matrix->offloaded.host = stored->values.bytes;
        if (matrix_is_fp8(&matrix->spec))
            stored->scales = carve(&memory->weights, row_count * sizeof(float));
    }
    for (struct vector *vector = cuda->weights.vectors; vector; vector = vector->next)
        vector->values = carve(&memory->weights, vector->length * sizeof(float));
}

/* The ranks' equal shares of it may overhang by a chunk each. */
static size_t delta_bytes(const struct backend_shape *shape, size_t rows)
{
    return rows * shape->hidden * VALUE_BYTES + (size_t)MAX_RANKS * CHUNK_BYTES;
}

static void lay_out_activations(struct cuda_backend *cuda)
{
    const struct backend_config *config = &cuda->base.config;
    const struct backend_shape *shape = &config->shape;
    struct region *region = &cuda->memory.scratch;
    struct scratch *scratch = &cuda->scratch;
    size_t rows = ROUND_UP((size_t)config->limits.max_rows, SWIZZLE_ROWS);
    size_t outputs = ROUND_UP((size_t)config->limits.max_outputs, SWIZZLE_ROWS);
    size_t attended_bytes = tiled_row_bytes(attended_width(shape));

    scratch->residual = carve(region, rows * shape->hidden * sizeof(float));
    scratch->kept_residual = carve(region, outputs * shape->hidden * sizeof(float));
    scratch->delta = carve(region, delta_bytes(shape, rows));
    scratch->normed.bytes = carve(region, rows * tiled_row_bytes(shape->hidden));
    scratch->query = carve(region, rows * attended_width(shape) * VALUE_BYTES);
    scratch->attended.bytes = carve(region, rows * attended_bytes);
    scratch->kept_attended.bytes = carve(region, outputs * attended_bytes);
    scratch->inner.bytes = carve(region, rows * tiled_row_bytes(shape->inner));
    scratch->logits = carve(region, outputs * logits_stride(config) * sizeof(float));
}

/* What lives only within one operation. */
static void lay_out_temporaries(struct cuda_backend *cuda)
{
    const struct backend_config *config = &cuda->base.config;
    const struct backend_shape *shape = &config->shape;
    struct region *region = &cuda->memory.scratch;
    struct scratch *scratch = &cuda->scratch;
    size_t rows = ROUND_UP((size_t)config->limits.max_rows, SWIZZLE_ROWS);
    size_t outputs = config->limits.max_outputs;
    size_t parts = (size_t)most_spread_parts(shape) *
                   decode_blocks_per_task(shape->kv_heads, shape->heads_per_kv);

    scratch->qkv = carve(region, rows * qkv_width(shape) * VALUE_BYTES);
    scratch->attention_parts = carve(region, parts * decode_part_bytes(padded_head_size(shape)));
    scratch->adjusted_logits = carve(region, outputs * logits_stride(config) * sizeof(float));
    cuda->arrivals = carve(&cuda->memory.fixtures, parts * DECODE_WARPS * sizeof(uint32_t));
    if (cuda->weights.has_fp8) {
        uint32_t widest = MAX(shape->inner, MAX(shape->hidden, attended_width(shape)));
        scratch->quantized.bytes = carve(region, rows * ROUND_UP((size_t)widest, BLOCK_BYTES));
        scratch->quantized_scales = carve(region, rows * sizeof(float));
    }
    if (config->arithmetic.rank_count > 1) {
        size_t share_bytes = outputs * logits_share_stride(config) * sizeof(float);
        size_t gathered_bytes =
            MAX(2 * delta_bytes(shape, rows), config->arithmetic.rank_count * share_bytes);
        scratch->own_share = carve(region, MAX(delta_bytes(shape, rows), share_bytes));
        scratch->gathered = carve(region, MAX(gathered_bytes, SMALL_GATHER_BYTES));
    }
}

static void lay_out_fixtures(struct cuda_backend *cuda)
{
    const struct backend_config *config = &cuda->base.config;
    struct region *fixtures = &cuda->memory.fixtures;
    struct region *pinned = &cuda->memory.pinned;
    size_t slots = config->limits.max_sequences;
    cuda->slot_tokens = carve(fixtures, slots * sizeof(int32_t));
    cuda->slot_counts = carve(fixtures, slots * logits_stride(config) * sizeof(uint32_t));

    /* Batches are copied in the stream's own order, so steps can share the target. */
    size_t batch_bytes = batch_upload_capacity(config);
    size_t sampling_bytes = sampling_upload_capacity(config);
    char *device_batch = carve(fixtures, batch_bytes);
    for (uint32_t i = 0; i < MAX_STEPS_IN_FLIGHT; i++) {
        struct flight *flight = &cuda->flights[i];
        flight->batch = (struct upload){carve(pinned, batch_bytes), device_batch, batch_bytes, 0};
        flight->sampling = (struct upload){carve(pinned, sampling_bytes),
                                           carve(fixtures, sampling_bytes), sampling_bytes, 0};
        flight->results = carve(pinned, config->limits.max_outputs * sizeof(struct output_result));
    }
    for (uint32_t i = 0; i < LOAD_LANES; i++) {
        cuda->weights.lanes[i].host = carve(pinned, LOAD_LANE_BYTES);
        cuda->weights.lanes[i].device = carve(fixtures, 2 * (size_t)LOAD_LANE_BYTES);
    }
    for (uint32_t i = 0; i < BERTH_COUNT; i++)
        cuda->offload.berths[i].device = carve(fixtures, cuda->offload.berths[i].bytes);
}

static void lay_out(struct cuda_backend *cuda)
{
    struct memory *memory = &cuda->memory;
    memory->weights.size = 0;
    memory->host_weights.size = 0;
    memory->scratch.size = 0;
    memory->fixtures.size = 0;
    memory->pinned.size = 0;
    lay_out_weights(cuda);
    lay_out_activations(cuda);
    lay_out_temporaries(cuda);
    lay_out_fixtures(cuda);
}

static size_t page_bytes(const struct backend_shape *shape)
{
    return (size_t)shape->page_layers * page_layer_bytes(shape);
}

bool cuda_plan(struct backend *backend, struct memory_plan *plan, struct error *err)
{
    struct cuda_backend *cuda = cuda_of(backend);
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    if (!select_card(cuda, err) || !CUDA_CALL(err, cudaMemGetInfo, &free_bytes, &total_bytes))
        return false;
    lay_out(cuda);
    *plan = (struct memory_plan){
        .total_bytes = total_bytes,
        .free_bytes = free_bytes,
        .weight_bytes = cuda->memory.weights.size,
        .host_weight_bytes = cuda->memory.host_weights.size,
        .scratch_bytes = cuda->memory.scratch.size + cuda->memory.fixtures.size,
        .page_bytes = page_bytes(&backend->config.shape),
    };
    return true;
}

/* Padding relies on the zeros. */
static bool allocate_on_device(struct cuda_backend *cuda, struct region *region, int filler,
                               const char *purpose, struct error *err)
{
    if (!region->size)
        return true;
    if (!CUDA_CALL(err, cudaMalloc, (void **)&region->bytes, region->size))
        return error_prefix(err, "%zu bytes for %s", region->size, purpose);
    return CUDA_CALL(err, cudaMemsetAsync, region->bytes, filler, region->size, cuda->queue.stream);
}

static bool allocate_on_host(struct cuda_backend *cuda, struct region *region, const char *purpose,
                             struct error *err)
{
    if (!region->size)
        return true;
    if (!CUDA_CALL(err, cudaHostAlloc, (void **)&region->bytes, region->size, cudaHostAllocMapped))
        return error_prefix(err, "%zu bytes of pinned host memory for %s", region->size, purpose);
    return CUDA_CALL(err, cudaMemsetAsync, region->bytes, 0, region->size, cuda->queue.stream);
}

bool cuda_allocate(struct backend *backend, uint32_t page_count, struct collective *collective,
                   struct error *err)
{
    struct cuda_backend *cuda = cuda_of(backend);
    struct memory *memory = &cuda->memory;
    if (backend->config.arithmetic.rank_count > 2 && !collective->all_to_all)
        return error_set(err, ERROR_INTERNAL, "more than two CUDA ranks need an all-to-all");
    cuda->collective = collective;
    cuda->base.config.limits.page_count = page_count;
    lay_out(cuda);
    memory->pool.size = page_count * page_bytes(&backend->config.shape);
    int page_filler = backend->config.poison ? 0xFF : 0;
    if (!select_card(cuda, err) || !allocate_on_device(cuda, &memory->weights, 0, "weights", err) ||
        !allocate_on_device(cuda, &memory->scratch, 0, "activations", err) ||
        !allocate_on_device(cuda, &memory->fixtures, 0, "slots and uploads", err) ||
        !allocate_on_device(cuda, &memory->pool, page_filler, "KV pages", err) ||
        !allocate_on_host(cuda, &memory->pinned, "uploads", err) ||
        !allocate_on_host(cuda, &memory->host_weights, "weights", err))
        return false;
    lay_out(cuda);
    return queue_finish(&cuda->queue, err);
}

void cuda_release_memory(struct cuda_backend *cuda)
{
    struct memory *memory = &cuda->memory;
    (void)cudaFree(memory->weights.bytes);
    (void)cudaFree(memory->scratch.bytes);
    (void)cudaFree(memory->fixtures.bytes);
    (void)cudaFree(memory->pool.bytes);
    (void)cudaFreeHost(memory->pinned.bytes);
    (void)cudaFreeHost(memory->host_weights.bytes);
}

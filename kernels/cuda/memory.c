/* Plans and allocates all of the back end's memory: one allocation for each region. The same
 * functions first measure the regions, which have no bytes yet, and then hand out their parts. */
#include "kernels/cuda/attention/tasks.h"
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
        size_t scale_count = (size_t)matrix_copies(&matrix->spec) * expert_scales(matrix);
        struct region *home = matrix->offloaded.berth ? &memory->host_weights : &memory->weights;
        stored->values.bytes = carve(home, matrix_bytes(matrix));
        matrix->offloaded.host = stored->values.bytes;
        if (scale_count)
            stored->scales = carve(&memory->weights, scale_count * sizeof(float));
    }
    for (struct vector *vector = cuda->weights.vectors; vector; vector = vector->next)
        vector->values = carve(&memory->weights, vector->length * sizeof(float));
}

static void lay_out_adapters(struct cuda_backend *cuda)
{
    const struct step_limits *limits = &cuda->base.config.limits;
    struct region *weights = &cuda->memory.weights;
    size_t slots = limits->adapter_slots;
    size_t most_sums = 0;
    for (struct adapter_store *store = cuda->weights.adapter_stores; store; store = store->next) {
        struct stored_adapters *stored = &store->stored;
        stored->a = carve(weights, slots * adapter_a_length(&stored->spec) * VALUE_BYTES);
        stored->b = carve(weights, slots * adapter_b_length(&stored->spec) * VALUE_BYTES);
        stored->parts = carve(weights, slots * MAX_ADAPTER_PARTS * sizeof *stored->parts);
        most_sums = MAX(most_sums, adapter_row_sums(&stored->spec));
    }
    cuda->scratch.adapter_sums =
        carve(&cuda->memory.scratch, limits->max_rows * most_sums * sizeof(float));
}

static size_t activation_bytes(enum activation_kind kind, uint32_t width, size_t rows)
{
    /* The ranks' equal shares of a term may overhang by a chunk each. */
    size_t overhang = kind == ACTIVATION_TERM ? (size_t)MAX_RANKS * CHUNK_BYTES : 0;
    /* A product reads an addend four values at a time. */
    overhang += kind == ACTIVATION_PLAIN ? CHUNK_BYTES : 0;
    return ROUND_UP(rows, SWIZZLE_ROWS) * activation_row_bytes(kind, width) + overhang;
}

static void lay_out_activation(struct cuda_backend *cuda, struct cuda_activation *activation)
{
    const struct step_limits *limits = &cuda->base.config.limits;
    const struct activation_spec *spec = &activation->base.spec;
    struct region *region = &cuda->memory.scratch;
    size_t rows = ROUND_UP((size_t)activation_rows(spec, limits), SWIZZLE_ROWS);

    activation->home = carve(region, activation_bytes(spec->kind, spec->width, rows));
    activation->rows.bytes = activation->home;
    if (spec->kept)
        activation->kept =
            carve(region, activation_bytes(spec->kind, spec->width, limits->max_outputs));
    if (spec->kind == ACTIVATION_OPERAND && cuda->weights.fp8_form != NO_FP8) {
        activation->fp8_rows.bytes =
            carve(region, rows * ROUND_UP((size_t)spec->width, BLOCK_BYTES));
        activation->fp8_scales =
            carve(region, rows * DIVIDE_UP(spec->width, BLOCK_BYTES) * sizeof(float));
    }
}

static void lay_out_attention_parts(struct cuda_backend *cuda)
{
    const struct cache_layout *cache = &cuda->base.config.cache;
    size_t most_warps = 0;
    size_t most_bytes = 0;
    for (uint32_t i = 0; i < cache->group_count; i++) {
        const struct cache_group *group = &cache->groups[i];
        size_t parts = (size_t)most_spread_parts(cache) * decode_blocks_per_task(group->heads);
        most_warps = MAX(most_warps, parts * MOST_DECODE_WARPS);
        most_bytes = MAX(most_bytes, parts * decode_part_bytes(group->padded_head_size));
    }
    cuda->scratch.attention_parts = carve(&cuda->memory.scratch, most_bytes);
    cuda->arrivals = carve(&cuda->memory.fixtures, most_warps * sizeof(uint32_t));
}

static void lay_out_routes(struct cuda_backend *cuda)
{
    struct routing routing = largest_routing(cuda->base.activations);
    size_t pairs = (size_t)cuda->base.config.limits.max_rows * row_pairs(routing);
    size_t tiles = all_experts(routing) + pairs / FEWEST_EXPERT_TILE_ROWS;
    cuda->scratch.routes = (struct device_routes){
        .pairs = carve(&cuda->memory.scratch, pairs * sizeof(struct pair)),
        .tiles = carve(&cuda->memory.scratch, tiles * sizeof(struct expert_tile)),
        .tile_count = carve(&cuda->memory.scratch, sizeof(uint32_t)),
        .counts = carve(&cuda->memory.fixtures, MAX_EXPERTS * sizeof(uint32_t)),
    };
    if (cuda->base.config.logs_routing && routing.expert_count > 0)
        cuda->scratch.routes.tally = carve(&cuda->memory.fixtures, sizeof(struct routing_tally));
}

/* The most that one rank brings to a gather of columns or of logits. */
static size_t largest_share_bytes(const struct cuda_backend *cuda)
{
    const struct backend_config *config = &cuda->base.config;
    const struct step_limits *limits = &config->limits;
    size_t largest = (size_t)limits->max_outputs * logits_share_stride(config) * sizeof(float);
    for (const struct activation *each = cuda->base.activations; each; each = each->next) {
        size_t rows = (size_t)limits->max_rows * MAX(row_pairs(each->spec.pairs), 1);
        largest = MAX(largest, rows * each->spec.longest_share * VALUE_BYTES);
    }
    return largest;
}

static void lay_out_exchanges(struct cuda_backend *cuda)
{
    const struct backend_config *config = &cuda->base.config;
    struct region *region = &cuda->memory.scratch;
    struct scratch *scratch = &cuda->scratch;
    uint32_t width = widest_activation(cuda->base.activations, ACTIVATION_TERM);
    size_t term_bytes = activation_bytes(ACTIVATION_TERM, width, config->limits.max_rows);
    size_t share_bytes = largest_share_bytes(cuda);
    size_t gathered_bytes = MAX(2 * term_bytes, config->arithmetic.rank_count * share_bytes);
    scratch->own_share = carve(region, MAX(term_bytes, share_bytes));
    scratch->gathered = carve(region, MAX(gathered_bytes, SMALL_GATHER_BYTES));
    scratch->gathered_second = carve(region, MAX(2 * term_bytes, SMALL_GATHER_BYTES));
}

static size_t export_bytes(const struct backend_config *config)
{
    return (size_t)config->limits.max_rows * config->limits.export_width * sizeof(float);
}

static void lay_out_scratch(struct cuda_backend *cuda)
{
    const struct backend_config *config = &cuda->base.config;
    struct region *region = &cuda->memory.scratch;
    struct scratch *scratch = &cuda->scratch;
    size_t outputs = config->limits.max_outputs;

    for (struct activation *each = cuda->base.activations; each; each = each->next)
        lay_out_activation(cuda, cuda_activation_of(each));
    lay_out_attention_parts(cuda);
    lay_out_routes(cuda);
    scratch->adjusted_logits = carve(region, outputs * logits_stride(config) * sizeof(float));
    scratch->chain_draws = carve(region, outputs * sizeof(struct chain_draw));
    scratch->exported = carve(region, export_bytes(config));
    if (config->arithmetic.rank_count > 1)
        lay_out_exchanges(cuda);
}

static void lay_out_drafts(struct cuda_backend *cuda)
{
    const struct backend_config *config = &cuda->base.config;
    struct region *fixtures = &cuda->memory.fixtures;
    cuda->draft_places = (struct draft_places){
        .rows = carve(fixtures, config->limits.max_rows * sizeof(struct row_place)),
        .output_rows = carve(fixtures, config->limits.max_sequences * sizeof(uint32_t)),
        .decode_task_count = carve(fixtures, sizeof(uint32_t)),
        .decode_tasks = carve(fixtures, most_decode_tasks(config) * sizeof(struct decode_task)),
    };
}

static void lay_out_fixtures(struct cuda_backend *cuda)
{
    const struct backend_config *config = &cuda->base.config;
    struct region *fixtures = &cuda->memory.fixtures;
    struct region *pinned = &cuda->memory.pinned;
    size_t slots = config->limits.max_sequences;
    cuda->slots = carve(fixtures, slots * sizeof(struct slot_state));
    cuda->slot_counts = carve(fixtures, slots * logits_stride(config) * sizeof(uint32_t));
    cuda->row_folds = carve(fixtures, config->limits.max_outputs * sizeof(struct row_fold));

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
        flight->exported = carve(pinned, export_bytes(config));
        flight->tally = carve(pinned, sizeof *flight->tally);
    }
    for (uint32_t i = 0; i < LOAD_LANES; i++) {
        cuda->weights.lanes[i].host = carve(pinned, LOAD_LANE_BYTES);
        cuda->weights.lanes[i].device = carve(fixtures, DEVICE_LANE_BYTES);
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
    lay_out_adapters(cuda);
    lay_out_scratch(cuda);
    lay_out_fixtures(cuda);
    lay_out_drafts(cuda);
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
        .page_bytes = cache_page_bytes(&backend->config.cache),
        .state_pages = cache_state_pages(&backend->config.cache),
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

bool cuda_allocate(struct backend *backend, struct pool_size pool, struct collective *collective,
                   struct error *err)
{
    struct cuda_backend *cuda = cuda_of(backend);
    struct memory *memory = &cuda->memory;
    if (backend->config.arithmetic.rank_count > 2 && !collective->all_to_all)
        return error_set(err, ERROR_INTERNAL, "more than two CUDA ranks need an all-to-all");
    cuda->collective = collective;
    if (!backend_take_pool_size(backend, pool, err))
        return false;
    lay_out(cuda);
    memory->pool.size = pool.page_count * cache_page_bytes(&backend->config.cache);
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

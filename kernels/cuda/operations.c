/* The operations of kernels/operations.h, each as one or two kernels. */
#include "kernels/cuda/calls.h"
#include "kernels/cuda/product/multiply.h"
#include "kernels/cuda/product/tiling.h"
#include "kernels/cuda/rows/cap.h"
#include "kernels/cuda/rows/rows.h"
#include "kernels/cuda/sizes.h"

static struct layer_cache cache_at(const struct cuda_backend *cuda, struct cache_place place)
{
    const struct backend_config *config = &cuda->base.config;
    size_t stripe_bytes = config->cache.stripe_bytes;
    size_t offset =
        place.offset / stripe_bytes * stripe_stride(config) + place.offset % stripe_bytes;
    return (struct layer_cache){
        .bytes = cuda->memory.pool.bytes + offset,
        .page_stride = (uint32_t)stripe_bytes,
        .padded_head_size = config->cache.groups[place.group].padded_head_size,
        .group = place.group,
        .fp8 = config->cache.groups[place.group].element == ELEMENT_E4M3,
    };
}

/* Whether L2 should forget a consumed input, which is read in pieces of so many 16-bit values.
 * Writing it back would cost a large batch time and power. */
static bool drops_consumed(const struct cuda_backend *cuda, const char *bytes, uint32_t piece)
{
    bool pays = cuda->row_count > MEMORY_BOUND_ROWS && cuda->row_count <= MOST_CACHED_ROWS;
    bool has_own_lines =
        (uintptr_t)bytes % LINE_BYTES == 0 && piece * VALUE_BYTES % LINE_BYTES == 0;
    return cuda->queue.card.hopper && pays && has_own_lines;
}

static void embed(struct backend *backend, const struct embed_args *args)
{
    struct cuda_backend *cuda = cuda_of(backend);
    uint32_t hidden = args->table->spec.columns;
    struct embed_launch launch = {
        .row_count = cuda->row_count,
        .hidden = hidden,
        .rows = cuda->batch.rows,
        .slots = cuda->slots,
        .table = args->table->stored.values,
        .first_token = backend->config.vocabulary_starts[backend->config.rank],
        .token_count = args->table->spec.rows,
        .output = rows_to_write(args->output, ACTIVATION_TERM, cuda->row_count, hidden).bytes,
    };
    launch_embed(&cuda->queue, &launch);
}

static void update_residual(struct backend *backend, const struct residual_args *args)
{
    struct cuda_backend *cuda = cuda_of(backend);
    uint32_t rows = cuda->row_count;
    uint32_t hidden = args->residual->spec.width;
    char *residual = rows_to_write(args->residual, ACTIVATION_RESIDUAL, rows, hidden).bytes;
    struct residual_launch launch = {
        .row_count = rows,
        .hidden = hidden,
        .half = uses_half(cuda),
        .first = args->first,
        .scale = args->scale,
        .bias = values_of(args->bias),
        .post_norm = norm_on_device(&args->post_norm),
        .positions = args->positions ? args->positions->stored.values : (struct tiled){0},
        .rows = cuda->batch.rows,
        .norm = norm_on_device(&args->norm),
        .residual = (float *)residual,
        .normed = rows_to_write(args->normed, ACTIVATION_OPERAND, rows, hidden),
        .residual_scale = args->first ? NULL : values_of(args->residual_scale),
    };
    if (args->term) {
        launch.terms = cuda_gather_terms(cuda, args, args->term, cuda->scratch.gathered);
        launch.drops_terms = drops_consumed(cuda, launch.terms.bytes, hidden);
    }
    if (args->second_term) {
        launch.second_terms =
            cuda_gather_terms(cuda, args, args->second_term, cuda->scratch.gathered_second);
        for (uint32_t i = 0; i < COUNT_OF(args->branch_norms); i++)
            launch.branch_norms[i] = norm_on_device(&args->branch_norms[i]);
    }
    for (uint32_t i = 0; i < MAX_FURTHER_NORMS; i++) {
        const struct further_norm *further = &args->further_norms[i];
        if (further->output) {
            launch.further_gains[i] = values_of(further->gain);
            launch.further_normed[i] =
                rows_to_write(further->output, ACTIVATION_OPERAND, rows, hidden);
        }
    }
    /* The kernel holds the row anyway, which saves the next product a launch. */
    struct cuda_activation *normed = cuda_activation_of(args->normed);
    enum fp8_form form = args->sole_reader ? args->sole_reader->input_form : cuda->weights.fp8_form;
    if (normed->fp8_rows.bytes && form != NO_FP8) {
        launch.quantized = fp8_rows_to_write(normed, form);
        launch.in_blocks = form == FP8_BY_BLOCK;
        launch.scales = normed->fp8_scales;
        if (args->sole_reader)
            launch.normed.bytes = NULL;
    }
    launch_residual(&cuda->queue, &launch);
}

static void project_qkv(struct backend *backend, const struct qkv_args *args)
{
    struct cuda_backend *cuda = cuda_of(backend);
    uint32_t rows = cuda->row_count;
    uint32_t width = args->weights->spec.rows;
    struct heads heads = projected_heads(&backend->config.cache, args, width);
    char *projected = rows_to_write(args->projected, ACTIVATION_PLAIN, rows, width).bytes;
    multiply(cuda, args->input, args->weights,
             (struct product_launch){
                 .bias = values_of(args->bias),
                 .addend = addend_for(args->addend, args->weights),
                 .output_kind = OUTPUT_DENSE,
                 .output = projected,
                 .output_stride = width,
                 /* L2 must write back the layer's activations at some time. Here memory has time
                  * to spare, and in attention it has none. */
                 .sweeps_cache = rows > MEMORY_BOUND_ROWS,
             });
    uint32_t query_width = heads.query_count * heads.size;
    struct cache_launch launch = {
        .row_count = rows,
        .half = uses_half(cuda),
        .heads = heads,
        .rows = cuda->batch.rows,
        .words = cuda->batch.words,
        .qkv = projected,
        .drops_heads = drops_consumed(cuda, projected, heads.size),
        .has_gates = args->has_gates,
        .query_norm = norm_on_device(&args->query_norm),
        .key_norm = norm_on_device(&args->key_norm),
        .rotation = values_of(args->rotation),
        .rotary_size = args->rotation ? args->rotary_size : 0,
        .rotary_gap = args->rotation ? args->rotary_gap : 0,
        .norms_values = args->norms_values,
        .query = rows_to_write(args->query, ACTIVATION_PLAIN, rows, query_width).bytes,
        .cache = cache_at(cuda, args->cache),
    };
    if (launch.rotary_size % 4 || launch.rotary_gap % 2) {
        struct error cause;
        error_write(&cause, ERROR_UNSUPPORTED,
                    "the model rotates %u values of each head around a gap of %u; on CUDA they "
                    "must be multiples of 4 and 2",
                    launch.rotary_size, launch.rotary_gap);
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
    const struct cache_group *group = &backend->config.cache.groups[args->cache.group];
    const struct prefill_tasks *prefill = &cuda->batch.prefill[args->cache.group];
    uint32_t width = group->heads.query_count * group->heads.size;
    struct attend_launch launch = {
        .row_count = cuda->row_count,
        .half = uses_half(cuda),
        .heads = group->heads,
        .scale = args->scale,
        .window = group->window,
        .sinks = values_of(args->sinks),
        .query = rows_to_read(args->query, ACTIVATION_PLAIN, width).bytes,
        .cache = cache_at(cuda, args->cache),
        .words = cuda->batch.words,
        .attended = rows_to_write(args->output, ACTIVATION_OPERAND, cuda->row_count, width),
        .decode_task_count = cuda->batch.decode_task_count,
        .decode_tasks = cuda->batch.decode_tasks,
        .parts = cuda->scratch.attention_parts,
        .arrivals = cuda->arrivals,
        .prefill_task_count = args->only_outputs ? prefill->with_outputs : prefill->count,
        .prefill_tasks = prefill->items,
    };
    clear_padding(&cuda->queue, launch.attended, width);
    if (cuda->batch.has_runs)
        launch_decode(&cuda->queue, &launch);
    launch_prefill(&cuda->queue, &launch);
    if (args->gates) {
        struct gate_launch gate = {
            .row_count = cuda->row_count,
            .half = launch.half,
            .heads = group->heads,
            .projected = cuda_activation_of(args->gates)->rows.bytes,
            .projected_width = args->gates->columns,
            .attended = launch.attended,
        };
        launch_gate(&cuda->queue, &gate);
    }
}

static struct row_move move_to_kept(struct activation *activation, uint32_t row_count)
{
    assert(activation->spec.kept);
    struct cuda_activation *own = cuda_activation_of(activation);
    enum activation_kind kind = activation->spec.kind;
    struct tiled from = own->rows;
    own->rows.bytes = own->kept;
    return (struct row_move){
        .from = from,
        .to = rows_to_write(activation, kind, row_count, activation->columns),
        .row_bytes = activation_row_bytes(kind, activation->columns),
        .is_tiled = kind == ACTIVATION_OPERAND,
    };
}

static void keep_outputs(struct backend *backend, const struct keep_args *args)
{
    struct cuda_backend *cuda = cuda_of(backend);
    if (cuda->batch.output_count == cuda->row_count)
        return;
    cuda->row_count = cuda->batch.output_count;
    cuda->batch.adapter_tiles = cuda->batch.output_adapter_tiles;
    struct keep_launch launch = {
        .output_count = cuda->row_count,
        .output_rows = cuda->batch.output_rows,
        .move_count = args->count,
    };
    for (uint32_t i = 0; i < args->count; i++)
        launch.moves[i] = move_to_kept(args->activations[i], cuda->row_count);
    launch_keep(&cuda->queue, &launch);
}

static void project_inner(struct backend *backend, const struct inner_args *args)
{
    struct cuda_backend *cuda = cuda_of(backend);
    uint32_t width = matrix_outputs(&args->weights->spec);
    struct tiled output = rows_to_write(args->output, ACTIVATION_OPERAND, cuda->row_count, width);
    multiply(cuda, args->input, args->weights,
             (struct product_launch){
                 .bias = values_of(args->bias),
                 .addend = addend_for(args->addend, args->weights),
                 .nonlinearity = args->nonlinearity,
                 .output_kind = args->weights->spec.gated ? OUTPUT_GATED : OUTPUT_ACTIVATED,
                 .output = output.bytes,
                 .output_stride = output.row_count,
             });
}

static void project_term(struct backend *backend, const struct term_args *args)
{
    struct cuda_backend *cuda = cuda_of(backend);
    uint32_t width = args->weights->spec.rows;
    const char *input = cuda_activation_of(args->input)->rows.bytes;
    struct tiled output = rows_to_write(args->output, ACTIVATION_TERM, cuda->row_count, width);
    multiply(cuda, args->input, args->weights,
             (struct product_launch){
                 .addend = addend_for(args->addend, args->weights),
                 .output_kind = OUTPUT_DENSE,
                 .output = output.bytes,
                 .output_stride = width,
                 .drops_input = drops_consumed(cuda, input, BLOCK_VALUES),
             });
}

static void project_logits(struct backend *backend, const struct logits_args *args)
{
    struct cuda_backend *cuda = cuda_of(backend);
    bool shared = backend->config.arithmetic.rank_count > 1;
    multiply(cuda, args->input, args->weights,
             (struct product_launch){
                 .output_kind = OUTPUT_FLOATS,
                 .output = shared ? cuda->scratch.own_share : (char *)logits_of(cuda),
                 .output_stride = logits_share_stride(&backend->config),
             });
    if (shared)
        cuda_gather_logits(cuda);
    if (args->cap != 0) {
        struct cap_launch cap = {cuda->row_count, logits_stride(&backend->config), args->cap,
                                 logits_of(cuda)};
        launch_cap(&cuda->queue, &cap);
    }
}

static void export_rows(struct backend *backend, const struct export_args *args)
{
    struct cuda_backend *cuda = cuda_of(backend);
    struct export_launch launch = {
        .row_count = cuda->row_count,
        .columns = args->input->columns,
        .half = uses_half(cuda),
        .input = rows_to_read(args->input, ACTIVATION_OPERAND, args->input->columns),
        .output = cuda->scratch.exported + args->first_column,
        .stride = backend->config.limits.export_width,
    };
    assert(args->first_column + launch.columns <= launch.stride);
    launch_export(&cuda->queue, &launch);
}

const struct operations cuda_operations = {
    .embed = embed,
    .gather = cuda_gather,
    .update_residual = update_residual,
    .project_adapters = cuda_project_adapters,
    .project_qkv = project_qkv,
    .attend = attend,
    .apply_delta_net = cuda_apply_delta_net,
    .keep_outputs = keep_outputs,
    .project_inner = project_inner,
    .project_term = project_term,
    .route = cuda_route,
    .project_experts = cuda_project_experts,
    .combine = cuda_combine,
    .project_logits = project_logits,
    .send_rows = cuda_send_rows,
    .receive_rows = cuda_receive_rows,
    .export_rows = export_rows,
    .place = cuda_place,
    .set_draft_rows = cuda_set_draft_rows,
    .draw_drafts = cuda_draw_drafts,
};

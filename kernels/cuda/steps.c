/* Enqueues steps and awaits them. A batch in which every sequence decodes replays a graph; any
 * other is launched kernel by kernel, far faster than the card runs it. */
#include <string.h>

#include "kernels/cuda/calls.h"
#include "kernels/cuda/product/tiling.h"
#include "kernels/cuda/sizes.h"

static struct flight *next_flight(struct cuda_backend *cuda)
{
    return &cuda->flights[cuda->submitted % MAX_STEPS_IN_FLIGHT];
}

static void send(struct queue *queue, const struct upload *upload)
{
    QUEUE_CALL(queue, cudaMemcpyAsync, upload->device, upload->host, upload->length,
               cudaMemcpyHostToDevice, queue->stream);
}

static bool send_batch(struct cuda_backend *cuda, const struct batch *batch, uint32_t row_count,
                       struct error *err)
{
    struct upload *upload = &next_flight(cuda)->batch;
    if (!upload_batch(upload, &cuda->base.config, &cuda->queue.card, batch, row_count, &cuda->batch,
                      err))
        return false;
    send(&cuda->queue, upload);
    return true;
}

static void change_pages(struct cuda_backend *cuda, const struct batch *batch)
{
    const struct backend_config *config = &cuda->base.config;
    struct pages_launch pages = {
        .pool = cuda->memory.pool.bytes,
        .layer_count = config->shape.page_layers,
        .layer_bytes = (size_t)cuda->page_count * page_layer_bytes(&config->shape),
        .bytes = page_layer_bytes(&config->shape),
        .count = batch->wipe_count,
        .wipes = cuda->batch.wipes,
        .filler = config->poison ? UINT32_MAX : 0,
    };
    launch_pages(&cuda->queue, &pages);
    pages.count = batch->copy_count;
    pages.wipes = NULL;
    pages.copies = cuda->batch.copies;
    launch_pages(&cuda->queue, &pages);
}

static void run_pass(struct cuda_backend *cuda, const struct forward_pass *pass)
{
    /* The pass's kernels read the batch and old pages before they wait for each other. */
    queue_fence(&cuda->queue);
    cuda->row_count = cuda->batch.row_count;
    cuda->kept = false;
    if (cuda->row_count)
        pass->run(&cuda->base, pass->model);
}

static const struct graph *graph_for(const struct cuda_backend *cuda, const struct batch *batch)
{
    uint32_t rows = batch->row_count;
    if (!rows || batch->sequence_count != rows || batch->output_count != rows)
        return NULL;
    for (uint32_t i = 0; i < cuda->graph_count; i++)
        if (cuda->graphs[i].row_count >= rows)
            return &cuda->graphs[i];
    return NULL;
}

bool cuda_forward(struct backend *backend, const struct batch *batch,
                  const struct forward_pass *pass, struct error *err)
{
    struct cuda_backend *cuda = cuda_of(backend);
    struct queue *queue = &cuda->queue;
    const struct graph *graph = graph_for(cuda, batch);
    if (backend->config.poison)
        cuda_poison_scratch(cuda);
    if (!send_batch(cuda, batch, graph ? graph->row_count : batch->row_count, err))
        return false;
    change_pages(cuda, batch);
    if (graph)
        QUEUE_CALL(queue, cudaGraphLaunch, graph->executable, queue->stream);
    else
        run_pass(cuda, pass);
    return queue_check(queue, err);
}

static void enqueue_sampling(struct cuda_backend *cuda, const struct sampling *uploaded,
                             struct output_result *results)
{
    struct sample_launch launch = {
        .vocabulary = backend_vocabulary(&cuda->base.config),
        .stride = logits_stride(&cuda->base.config),
        .logits = cuda->scratch.logits,
        .adjusted = cuda->scratch.adjusted_logits,
        .counts = cuda->slot_counts,
        .slot_tokens = cuda->slot_tokens,
        .sampling = *uploaded,
        .results = results,
    };
    launch_reset_slots(&cuda->queue, &launch);
    launch_sample(&cuda->queue, &launch);
}

bool cuda_sample(struct backend *backend, const struct sampling *sampling, struct error *err)
{
    struct cuda_backend *cuda = cuda_of(backend);
    struct queue *queue = &cuda->queue;
    struct queue *side = &cuda->side_queue;
    struct flight *flight = next_flight(cuda);
    struct sampling uploaded;
    if (!upload_sampling(&flight->sampling, &backend->config, sampling, &uploaded, err))
        return false;
    if (flight->sampling.length) {
        send(side, &flight->sampling);
        QUEUE_CALL(side, cudaEventRecord, flight->uploaded, side->stream);
        QUEUE_CALL(queue, cudaStreamWaitEvent, queue->stream, flight->uploaded, 0);
        enqueue_sampling(cuda, &uploaded, flight->results);
    }
    QUEUE_CALL(queue, cudaEventRecord, flight->done, queue->stream);
    flight->output_count = sampling->output_count;
    cuda->submitted++;
    return queue_check(side, err) && queue_check(queue, err);
}

bool cuda_wait(struct backend *backend, struct output_result *results, struct error *err)
{
    struct cuda_backend *cuda = cuda_of(backend);
    const struct flight *flight = &cuda->flights[cuda->awaited++ % MAX_STEPS_IN_FLIGHT];
    if (!select_card(cuda, err) || !CUDA_CALL(err, cudaEventSynchronize, flight->done))
        return false;
    if (flight->output_count)
        memcpy(results, flight->results, flight->output_count * sizeof *results);
    return true;
}

/* Sets up a batch of padding rows alone, which touches no page. */
static bool send_idle_batch(struct cuda_backend *cuda, uint32_t row_count, uint32_t output_count,
                            struct error *err)
{
    if (!send_batch(cuda, &(struct batch){0}, row_count, err))
        return false;
    cuda->batch.decodes = true;
    cuda->batch.output_count = output_count;
    return queue_finish(&cuda->queue, err);
}

/* A first use loads kernels and connects ranks, which a graph cannot record. */
static bool rehearse(struct cuda_backend *cuda, const struct forward_pass *pass, uint32_t row_count,
                     uint32_t output_count, struct error *err)
{
    if (!send_idle_batch(cuda, row_count, output_count, err))
        return false;
    run_pass(cuda, pass);
    return queue_finish(&cuda->queue, err);
}

static bool record_graph(struct cuda_backend *cuda, const struct forward_pass *pass,
                         uint32_t row_count, struct error *err)
{
    struct queue *queue = &cuda->queue;
    struct graph *graph = &cuda->graphs[cuda->graph_count];
    if (!send_idle_batch(cuda, row_count, row_count, err) ||
        !CUDA_CALL(err, cudaStreamBeginCapture, queue->stream, cudaStreamCaptureModeThreadLocal))
        return false;
    run_pass(cuda, pass);
    cudaGraph_t recording = NULL;
    QUEUE_CALL(queue, cudaStreamEndCapture, queue->stream, &recording);
    bool made = queue_check(queue, err) &&
                CUDA_CALL(err, cudaGraphInstantiate, &graph->executable, recording, 0);
    if (recording)
        (void)cudaGraphDestroy(recording);
    if (!made)
        return false;
    graph->row_count = row_count;
    cuda->graph_count++;
    return CUDA_CALL(err, cudaGraphUpload, graph->executable, queue->stream);
}

/* Sizes double up to one tile of a product, and then grow by tiles. */
static uint32_t next_graph_size(uint32_t row_count)
{
    if (row_count < 64)
        return row_count * 2;
    return row_count + (row_count < 512 ? 64 : 128);
}

bool cuda_warm_up(struct backend *backend, const struct forward_pass *pass, struct error *err)
{
    struct cuda_backend *cuda = cuda_of(backend);
    const struct backend_config *config = &backend->config;
    uint32_t largest = MIN(config->max_rows, MIN(config->max_sequences, config->max_outputs));
    load_product_kernels(&cuda->queue, plain_format(cuda));
    if (cuda->weights.has_fp8)
        load_product_kernels(&cuda->queue, PRODUCT_FP8);
    enqueue_sampling(cuda, &(struct sampling){0}, NULL);
    change_pages(cuda, &(struct batch){0});
    if (!rehearse(cuda, pass, config->max_rows, 0, err) || !rehearse(cuda, pass, 1, 1, err) ||
        !rehearse(cuda, pass, largest, largest, err))
        return false;

    /* With weights in host memory the link sets the pace, and graphs would gain nothing. */
    if (cuda->offload.count)
        return true;
    for (uint32_t size = 1; cuda->graph_count < MAX_GRAPHS; size = next_graph_size(size)) {
        if (!record_graph(cuda, pass, MIN(size, largest), err))
            return false;
        if (size >= largest)
            break;
    }
    return queue_finish(&cuda->queue, err);
}

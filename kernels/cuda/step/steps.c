/* Enqueues steps and awaits them. A batch in which every sequence is a run replays a graph; any
 * other is launched kernel by kernel, far faster than the card runs it. */
#include "kernels/cuda/step/steps.h"

#include <string.h>

#include "base/log.h"
#include "kernels/cuda/calls.h"
#include "kernels/cuda/sizes.h"

static void send(struct queue *queue, const struct upload *upload)
{
    QUEUE_CALL(queue, cudaMemcpyAsync, upload->device, upload->host, upload->length,
               cudaMemcpyHostToDevice, queue->stream);
}

bool step_send_batch(struct cuda_backend *cuda, const struct batch *batch, uint32_t row_count,
                     struct error *err)
{
    struct upload *upload = &next_flight(cuda)->batch;
    if (!upload_batch(upload, &cuda->base.config, &cuda->queue.card, batch, row_count,
                      &cuda->uploaded, err))
        return false;
    send(&cuda->queue, upload);
    return true;
}

void step_change_pages(struct cuda_backend *cuda, const struct batch *batch)
{
    const struct backend_config *config = &cuda->base.config;
    struct pages_launch pages = {
        .pool = cuda->memory.pool.bytes,
        .stripe_count = config->cache.stripe_count,
        .stripe_stride = stripe_stride(config),
        .bytes = (uint32_t)config->cache.stripe_bytes,
        .count = batch->wipe_count,
        .wipes = cuda->uploaded.wipes,
        .filler = config->poison ? UINT32_MAX : 0,
    };
    launch_pages(&cuda->queue, &pages);
    pages.count = batch->copy_count;
    pages.wipes = NULL;
    pages.copies = cuda->uploaded.copies;
    launch_pages(&cuda->queue, &pages);
}

void step_settle(struct cuda_backend *cuda)
{
    const struct uploaded_batch *step = &cuda->uploaded;
    struct settle_launch launch = {
        .sequence_count = step->sequence_count,
        .sequences = step->sequences,
        .guesses = step->guesses,
        .slots = cuda->slots,
        .rows = (struct row_place *)step->pass.rows,
        .decode_task_count = step->decode_task_count,
        .decode_tasks = (struct decode_task *)step->pass.decode_tasks,
    };
    if (step->pass.recurrent_task_count > 0)
        launch.recurrent_tasks = (struct recurrent_task *)step->pass.recurrent_tasks;
    launch_settle(&cuda->queue, &launch);
}

void step_run_pass(struct cuda_backend *cuda, const struct forward_pass *pass)
{
    /* The pass's kernels read the batch and old pages before they wait for each other. */
    queue_fence(&cuda->queue);
    cuda->batch = cuda->uploaded.pass;
    cuda->row_count = cuda->batch.row_count;
    cuda->ticket = 0;
    activations_go_home(cuda->base.activations);
    if (cuda->row_count)
        pass->run(&cuda->base, pass->model);
}

static const struct graph *graph_for(const struct cuda_backend *cuda, const struct batch *batch)
{
    uint32_t rows = batch->row_count;
    if (!rows || batch->output_count != rows || batch_has_chunks(batch))
        return NULL;
    for (uint32_t i = 0; i < cuda->graph_count; i++)
        if (cuda->graphs[i].row_count >= rows)
            return &cuda->graphs[i];
    return NULL;
}

static void replay(struct cuda_backend *cuda, const struct graph *graph, uint32_t row_count)
{
    struct queue *queue = &cuda->queue;
    struct routing_tally *tally = cuda->scratch.routes.tally;
    if (tally)
        QUEUE_CALL(queue, cudaMemsetAsync, tally, 0, sizeof *tally, queue->stream);
    QUEUE_CALL(queue, cudaGraphLaunch, graph->executable, queue->stream);
    if (tally) {
        next_flight(cuda)->tallied_rows = row_count;
        QUEUE_CALL(queue, cudaMemcpyAsync, next_flight(cuda)->tally, tally, sizeof *tally,
                   cudaMemcpyDeviceToHost, queue->stream);
    }
}

static void fetch_exports(struct cuda_backend *cuda, const struct batch *batch)
{
    size_t count = (size_t)batch_export_end(batch) * cuda->base.config.limits.export_width;
    if (count > 0)
        QUEUE_CALL(&cuda->queue, cudaMemcpyAsync, next_flight(cuda)->exported,
                   cuda->scratch.exported, count * sizeof(float), cudaMemcpyDeviceToHost,
                   cuda->queue.stream);
}

bool cuda_forward(struct backend *backend, const struct batch *batch,
                  const struct forward_pass *pass, struct error *err)
{
    struct cuda_backend *cuda = cuda_of(backend);
    struct queue *queue = &cuda->queue;
    const struct graph *graph = graph_for(cuda, batch);
    if (backend->config.poison)
        cuda_poison_scratch(cuda);
    if (!step_send_batch(cuda, batch, graph ? graph->row_count : batch->row_count, err))
        return false;
    step_change_pages(cuda, batch);
    if (cuda->uploaded.has_unknowns || pass->draft)
        step_settle(cuda);
    cuda->pass = *pass;
    next_flight(cuda)->tallied_rows = 0;
    if (graph)
        replay(cuda, graph, batch->row_count);
    else
        step_run_pass(cuda, pass);
    fetch_exports(cuda, batch);
    return queue_check(queue, err);
}

void step_enqueue_sampling(struct cuda_backend *cuda, const struct sampling *uploaded,
                           bool has_chains, struct output_result *results)
{
    struct sample_launch launch = {
        .vocabulary = cuda->base.config.limits.vocabulary,
        .stride = logits_stride(&cuda->base.config),
        .logits = logits_of(cuda),
        .adjusted = cuda->scratch.adjusted_logits,
        .counts = cuda->slot_counts,
        .slots = cuda->slots,
        .chain_draws = cuda->scratch.chain_draws,
        .folds = cuda->row_folds,
        .sampling = *uploaded,
        .results = results,
    };
    launch_reset_slots(&cuda->queue, &launch);
    launch_sample(&cuda->queue, &launch);
    if (has_chains)
        launch_accept(&cuda->queue, &launch);
}

static bool has_chains(const struct sampling *sampling)
{
    for (uint32_t i = 0; i < sampling->output_count; i++) {
        if (sampling->outputs[i].draft_count > 0)
            return true;
    }
    return false;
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
        step_enqueue_sampling(cuda, &uploaded, has_chains(sampling), flight->results);
    }
    if (cuda->pass.draft && cuda->uploaded.unpadded_rows > 0)
        cuda->pass.draft(backend, cuda->pass.model, cuda->uploaded.draft_depth);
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
    if (flight->tallied_rows)
        log_info("a step of %u rows touched %.1f experts in each layer", flight->tallied_rows,
                 (double)flight->tally->experts / flight->tally->layers);
    for (uint32_t i = 0; i < flight->output_count; i++)
        memcpy(&results[i], &flight->results[i], output_result_bytes(&flight->results[i]));
    return true;
}

const float *cuda_exported(struct backend *backend)
{
    struct cuda_backend *cuda = cuda_of(backend);
    return cuda->flights[(cuda->awaited - 1) % MAX_STEPS_IN_FLIGHT].exported;
}

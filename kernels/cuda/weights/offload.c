#include "kernels/cuda/weights/offload.h"

#include "base/arithmetic.h"

void offload_add(struct offload *offload, struct offloaded *matrix, size_t bytes)
{
    struct berth *berth = &offload->berths[offload->count++ % BERTH_COUNT];
    *matrix = (struct offloaded){.bytes = bytes, .berth = berth, .successor = matrix};
    if (berth->last_guest) {
        matrix->successor = berth->last_guest->successor;
        berth->last_guest->successor = matrix;
    }
    berth->last_guest = matrix;
    berth->bytes = MAX(berth->bytes, bytes);
}

bool offload_open(struct offload *offload, struct card card, struct error *err)
{
    if (!queue_open(&offload->queue, card, err))
        return false;
    for (uint32_t i = 0; i < BERTH_COUNT; i++) {
        struct berth *berth = &offload->berths[i];
        if (!CUDA_CALL(err, cudaEventCreateWithFlags, &berth->filled, cudaEventDisableTiming) ||
            !CUDA_CALL(err, cudaEventCreateWithFlags, &berth->vacated, cudaEventDisableTiming))
            return false;
    }
    return true;
}

void offload_close(struct offload *offload)
{
    for (uint32_t i = 0; i < BERTH_COUNT; i++) {
        event_destroy(offload->berths[i].filled);
        event_destroy(offload->berths[i].vacated);
    }
    queue_close(&offload->queue);
}

/* Failures go to `user`, the queue that a step checks. */
static void bring(struct offload *offload, struct queue *user, const struct offloaded *matrix)
{
    struct berth *berth = matrix->berth;
    if (berth->occupant == matrix)
        return;
    berth->occupant = matrix;
    cudaStream_t link = offload->queue.stream;
    QUEUE_CALL(user, cudaEventRecord, berth->vacated, user->stream);
    QUEUE_CALL(user, cudaStreamWaitEvent, link, berth->vacated, 0);
    QUEUE_CALL(user, cudaMemcpyAsync, berth->device, matrix->host, matrix->bytes,
               cudaMemcpyHostToDevice, link);
    QUEUE_CALL(user, cudaEventRecord, berth->filled, link);
}

char *offload_acquire(struct offload *offload, struct queue *user, const struct offloaded *matrix)
{
    /* It is already on its way, unless this is the first step or the last one skipped a product. */
    bring(offload, user, matrix);
    QUEUE_CALL(user, cudaStreamWaitEvent, user->stream, matrix->berth->filled, 0);
    return matrix->berth->device;
}

void offload_release(struct offload *offload, struct queue *user, const struct offloaded *matrix)
{
    bring(offload, user, matrix->successor);
}

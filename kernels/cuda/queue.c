#include "kernels/cuda/queue.h"

#include "base/arithmetic.h"

bool cuda_succeeded(cudaError_t status, const char *call, struct error *err)
{
    if (status == cudaSuccess)
        return true;
    enum error_code code = status == cudaErrorMemoryAllocation ? ERROR_MEMORY : ERROR_DEVICE;
    return error_set(err, code, "%s failed: %s (%s)", call, cudaGetErrorString(status),
                     cudaGetErrorName(status));
}

static bool read_attribute(enum cudaDeviceAttr attribute, uint32_t *value, struct error *err)
{
    int device = 0;
    int read = 0;
    if (!CUDA_CALL(err, cudaGetDevice, &device) ||
        !CUDA_CALL(err, cudaDeviceGetAttribute, &read, attribute, device))
        return false;
    *value = (uint32_t)read;
    return true;
}

bool card_describe(struct card *card, bool portable, struct error *err)
{
    *card = (struct card){0};
    struct cudaFuncAttributes code;
    uint32_t clock;
    uint32_t memory_clock;
    uint32_t bus_bits;
    if (!read_attribute(cudaDevAttrMultiProcessorCount, &card->processors, err) ||
        !read_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, &card->shared_bytes, err) ||
        !CUDA_CALL(err, cudaFuncGetAttributes, &code, empty_kernel()) ||
        !read_attribute(cudaDevAttrClockRate, &clock, err) ||
        !read_attribute(cudaDevAttrMemoryClockRate, &memory_clock, err) ||
        !read_attribute(cudaDevAttrGlobalMemoryBusWidth, &bus_bits, err))
        return false;
    /* The code that was loaded decides: CUDA_FORCE_PTX_JIT=1 gives Hopper that of other cards. */
    card->hopper = code.ptxVersion == 90 && !portable;
    if (portable)
        card->shared_bytes = MIN(card->shared_bytes, LEAST_SHARED_BYTES);
    card->clusters[1] = card->processors;
    card->memory_bytes_per_cycle = 2.0 * memory_clock * bus_bits / 8 / MAX(clock, 1);
    return true;
}

bool queue_open(struct queue *queue, struct card card, struct error *err)
{
    *queue = (struct queue){.card = card};
    return CUDA_CALL(err, cudaStreamCreateWithFlags, &queue->stream, cudaStreamNonBlocking);
}

void queue_close(struct queue *queue)
{
    if (queue->stream)
        (void)cudaStreamDestroy(queue->stream);
    queue->stream = NULL;
}

void queue_fence(struct queue *queue)
{
    queue->after_kernel = false;
}

void queue_fail(struct queue *queue, const struct error *cause)
{
    if (!queue->failed)
        queue->failure = *cause;
    queue->failed = true;
}

void queue_note(struct queue *queue, cudaError_t status, const char *call)
{
    struct error cause;
    if (!cuda_succeeded(status, call, &cause))
        queue_fail(queue, &cause);
    queue_fence(queue);
}

/* Loads a kernel and lets it have all shared memory. Kernels can share a processor only if they
 * agree on how much of its memory is cache, so all ask for the least. */
static cudaError_t prepare(struct queue *queue, const void *kernel)
{
    for (uint32_t i = 0; i < queue->prepared_count; i++)
        if (queue->prepared[i] == kernel)
            return cudaSuccess;
    if (queue->prepared_count < MAX_PREPARED_KERNELS)
        queue->prepared[queue->prepared_count++] = kernel;

    struct cudaFuncAttributes attributes;
    cudaError_t status = cudaFuncGetAttributes(&attributes, kernel);
    if (status != cudaSuccess)
        return status;
    int dynamic_bytes = (int)(queue->card.shared_bytes - attributes.sharedSizeBytes);
    status =
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, dynamic_bytes);
    if (status != cudaSuccess)
        return status;
    return cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout,
                                cudaSharedmemCarveoutMaxShared);
}

static cudaLaunchAttribute cluster_of(uint32_t blocks)
{
    return (cudaLaunchAttribute){
        .id = cudaLaunchAttributeClusterDimension,
        .val.clusterDim = {blocks, 1, 1},
    };
}

void queue_count_clusters(struct queue *queue, const void *sample)
{
    struct card *card = &queue->card;
    queue_note(queue, prepare(queue, sample), "loading a kernel");
    for (uint32_t size = 2; card->hopper && size <= MAX_CLUSTER; size *= 2) {
        cudaLaunchAttribute cluster = cluster_of(size);
        cudaLaunchConfig_t config = {
            .gridDim = {size, 1, 1},
            .blockDim = {1, 1, 1},
            .dynamicSmemBytes = card->shared_bytes,
            .attrs = &cluster,
            .numAttrs = 1,
        };
        int count = 0;
        QUEUE_CALL(queue, cudaOccupancyMaxActiveClusters, &count, sample, &config);
        card->clusters[size] = (uint32_t)count;
    }
}

static cudaError_t start(struct queue *queue, const struct launch *launch, const void *arguments)
{
    cudaLaunchAttribute attributes[2];
    cudaLaunchConfig_t config = {
        .gridDim = {launch->blocks, 1, 1},
        .blockDim = {launch->threads, 1, 1},
        .dynamicSmemBytes = launch->shared_bytes,
        .stream = queue->stream,
        .attrs = attributes,
    };
    if (queue->card.hopper && queue->after_kernel)
        attributes[config.numAttrs++] = (cudaLaunchAttribute){
            .id = cudaLaunchAttributeProgrammaticStreamSerialization,
            .val.programmaticStreamSerializationAllowed = 1,
        };
    if (launch->cluster > 1)
        attributes[config.numAttrs++] = cluster_of(launch->cluster);
    queue->after_kernel = true;
    queue->launch_count++;
    queue->small_kernels++;
    void *parameters[] = {(void *)arguments};
    return cudaLaunchKernelExC(&config, launch->kernel, parameters);
}

void queue_launch(struct queue *queue, const struct launch *launch, const void *arguments)
{
    if (queue->failed)
        return;
    cudaError_t status = prepare(queue, launch->kernel);
    if (status == cudaSuccess && launch->blocks)
        status = start(queue, launch, arguments);
    if (status != cudaSuccess)
        queue_note(queue, status, launch->name);
}

bool queue_check(const struct queue *queue, struct error *err)
{
    if (queue->failed)
        *err = queue->failure;
    return !queue->failed;
}

bool queue_finish(struct queue *queue, struct error *err)
{
    QUEUE_CALL(queue, cudaStreamSynchronize, queue->stream);
    return queue_check(queue, err);
}

void event_destroy(cudaEvent_t event)
{
    if (event)
        (void)cudaEventDestroy(event);
}

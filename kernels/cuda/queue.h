/* A CUDA stream that remembers its first failure, so that a pass can enqueue freely and check once.
 *
 * On Hopper a kernel may start while the one before it still runs, and fetch what does not depend
 * on it. Every kernel therefore calls wait_for_earlier_kernels before it touches an activation. */
#pragma once

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Marks a function that is called across the border between C and CUDA sources. */
#ifdef __cplusplus
#define C_LINKAGE extern "C"
#else
#define C_LINKAGE
#endif

enum {
    MAX_PREPARED_KERNELS = 256,
    MAX_CLUSTER = 8,
    RESERVED_SHARED_BYTES = 1 << 10, /* By CUDA, for each block. */
    LEAST_SHARED_BYTES = 99 << 10,   /* That a block can have on a supported card. */
};

struct card {
    uint32_t processors;
    uint32_t shared_bytes;         /* The most that one block can have. */
    double memory_bytes_per_cycle; /* At its peak. */
    bool hopper;                   /* Use bulk copies, wgmma and overlapping launches. */
    /* How many clusters of each size run at once, if a block fills its processor. A cluster needs
     * neighbouring processors, and cards of one model differ in which are disabled. */
    uint32_t clusters[MAX_CLUSTER + 1];
};

static inline uint32_t processor_shared_bytes(const struct card *card)
{
    return card->shared_bytes + RESERVED_SHARED_BYTES;
}

struct queue {
    cudaStream_t stream;
    struct card card;
    bool after_kernel; /* The last thing enqueued was a kernel that the next may overlap. */
    uint64_t launch_count;
    uint32_t small_kernels; /* Since the last product. */
    bool failed;
    struct error failure;
    const void *prepared[MAX_PREPARED_KERNELS];
    uint32_t prepared_count;
};

struct launch {
    const char *name;
    const void *kernel; /* Takes one struct. */
    uint32_t blocks;    /* With 0, the kernel is only loaded. */
    uint32_t threads;
    uint32_t shared_bytes;
    uint32_t cluster; /* Blocks in each; 0 is none. */
};

C_LINKAGE const void *empty_kernel(void);

bool cuda_succeeded(cudaError_t status, const char *call, struct error *err);
/* CUDA_CALL(err, cudaMalloc, &bytes, size) */
#define CUDA_CALL(err, function, ...) cuda_succeeded(function(__VA_ARGS__), #function, err)

/* Describes the calling thread's card or, if `portable`, only what it shares with all others. */
bool card_describe(struct card *card, bool portable, struct error *err);

bool queue_open(struct queue *queue, struct card card, struct error *err);
void queue_close(struct queue *queue); /* Accepts one that is all zeros. */

/* Fills in the card's clusters above one block. `sample` is any kernel that can run in them. */
void queue_count_clusters(struct queue *queue, const void *sample);

C_LINKAGE void queue_launch(struct queue *queue, const struct launch *launch,
                            const void *arguments);
/* The next kernel starts only when all before it has ended. */
void queue_fence(struct queue *queue);
/* Records the result of any other call on the stream. It is also a fence. */
void queue_note(struct queue *queue, cudaError_t status, const char *call);
#define QUEUE_CALL(queue, function, ...) queue_note(queue, function(__VA_ARGS__), #function)
void queue_fail(struct queue *queue, const struct error *cause);

bool queue_check(const struct queue *queue, struct error *err);
bool queue_finish(struct queue *queue, struct error *err); /* Waits, then checks. */

void event_destroy(cudaEvent_t event); /* Accepts NULL. */

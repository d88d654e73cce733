/* Matrices that live in host memory take turns in a few berths on the card. As soon as a product
 * has used a berth, the matrix that is due there next starts to cross the link. */
#pragma once

#include "kernels/cuda/queue.h"

/* As many as a layer has matrices, so each berth serves one shape and copies run a layer ahead. */
enum {
    BERTH_COUNT = 4
};

struct offloaded {
    const char *host;
    size_t bytes;
    struct berth *berth; /* NULL for a matrix that stays on the card. */
    struct offloaded *successor;
};

struct berth {
    char *device;
    size_t bytes;
    struct offloaded *last_guest; /* Its guests form a ring. */
    const struct offloaded *occupant;
    cudaEvent_t filled;
    cudaEvent_t vacated;
};

struct offload {
    struct queue queue;
    struct berth berths[BERTH_COUNT];
    uint32_t count;
};

/* Add matrices in their order of use. */
void offload_add(struct offload *offload, struct offloaded *matrix, size_t bytes);
bool offload_open(struct offload *offload, struct card card, struct error *err);
void offload_close(struct offload *offload);

/* Work enqueued on `user` between these two finds the matrix at the returned address. */
char *offload_acquire(struct offload *offload, struct queue *user, const struct offloaded *matrix);
void offload_release(struct offload *offload, struct queue *user, const struct offloaded *matrix);

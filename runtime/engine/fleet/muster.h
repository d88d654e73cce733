/* Where the replicas' threads meet during their first start, to make sure that all of them will
 * give the same replies. Any of those threads may make any call. */
#pragma once

#include <pthread.h>

#include "config/config.h"
#include "runtime/ranks/front/executor.h"

struct muster {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint32_t replica_count;
    uint32_t present_count;
    const struct executor_facts *present[MAX_REPLICAS];
    uint32_t meetings;         /* That are over. */
    uint32_t shortest_context; /* At the last of them. */
    struct error failure;      /* The first, or ERROR_NONE. */
};

struct muster_member {
    uint32_t replica;
    const struct executor_facts *facts;
    /* Called about every 50 ms while it waits. Returning false calls the start off. */
    bool (*keep_waiting)(void *context);
    void *context;
};

void muster_init(struct muster *muster, uint32_t replica_count);
/* Waits for all replicas. It fails if one has left, or if they differ in anything but the length of
 * their contexts, which may differ at the first meeting alone. */
bool muster_meet(struct muster *muster, const struct muster_member *member,
                 uint32_t *shortest_context, struct error *err);
/* For a replica that cannot start. `cause` becomes that of the first to fail. */
void muster_leave(struct muster *muster, uint32_t replica, struct error *cause);

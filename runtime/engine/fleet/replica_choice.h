/* Which replica gets a request, and when one should give some back. Pure functions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "runtime/engine/request/reuse_scope.h"

/* From the best to the worst. */
enum replica_standing {
    REPLICA_SERVING,
    REPLICA_AWAITED, /* It restarts, has stalled or is trying suspects. */
    REPLICA_RETIRED, /* It has given up for good. */
};

struct replica_view {
    enum replica_standing standing;
    uint32_t load;  /* The sequences of its open requests. */
    bool has_queue; /* Some of them wait for a place. */
};

struct replica_views {
    uint32_t count;
    uint32_t seats; /* Of each replica. */
    const struct replica_view *items;
};

/* Among the replicas of the best standing: the scope's home, unless that is far busier than
 * another, and otherwise the least busy. Equals take turns as `turn` counts up. */
uint32_t replica_choose(const struct replica_views *views, const struct reuse_scope *scope,
                        uint32_t turn);
/* How many of its waiting sequences `replica` should give up, because another has room. */
uint32_t replica_surplus(const struct replica_views *views, uint32_t replica);

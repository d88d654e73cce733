/* What the two halves of batcher.h share: batcher.c takes requests in and out, and steps.c follows
 * a step from its frames to its results. */
#pragma once

#include "runtime/engine/batcher/batcher.h"
#include "runtime/engine/batcher/output.h"
#include "runtime/engine/batcher/plan.h"
#include "runtime/engine/schedule/scheduler.h"

struct batcher {
    struct batcher_hooks hooks;
    struct roster *roster;
    struct speculator *speculator;
    struct scheduler scheduler;
    struct plan *plan;
    struct output output;
    struct scheduled_step *unsampled; /* The newest step, between its two frames. */
    struct request_list open;         /* Every request that the roster has not let go of. */
    uint32_t open_count;
    bool owes_pauses;
    bool holds_newcomers;
    struct request_list lingering; /* Over, but a mask thread may still be using them. */
    struct engine_statistics counters;
};

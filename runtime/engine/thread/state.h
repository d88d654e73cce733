/* What a replica's thread works with. Only that thread touches it. */
#pragma once

#include "runtime/engine/batcher/batcher.h"
#include "runtime/engine/fleet/fleet.h"
#include "runtime/engine/roster/recovery.h"
#include "runtime/engine/thread/mask_pool.h"
#include "runtime/engine/thread/pacing.h"
#include "runtime/ranks/front/executor.h"

/* What an administrator's commands change. */
struct loaded_model {
    bool has_workers;
    const struct model_description *description;
    uint64_t weights;
};

struct driver {
    struct fleet *fleet;
    struct driver_link *link;
    struct executor_options executor_options;
    struct executor *executor;
    struct batcher *batcher;
    struct mask_pool *masks;

    double step_timeout;
    struct pacing pacing;
    bool newest_has_rows;
    double next_balancing;

    struct recovery recovery;
    bool is_recovering;
    uint64_t restarts;
    uint64_t known_convictions; /* By any replica. */

    struct loaded_model present;
    struct loaded_model former; /* What the last replacement of the weights has replaced. */
    uint64_t holds_begun;       /* Of the fleet's `holds_given`. */
    bool owes_report;
};

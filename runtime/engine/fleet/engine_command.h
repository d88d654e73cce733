/* What an administrator has the engine do, and how it went. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "runtime/engine/batcher/hold.h"

struct model_description;

enum workers_change {
    WORKERS_STAY,
    WORKERS_STOP,
    WORKERS_START,   /* Unless they run. */
    WORKERS_REPLACE, /* With `weights`. If those fail, things go back to how they were. */
    WORKERS_REVERT,  /* Undoes the last replacement, because it has failed in another replica. */
};

/* Its parts are carried out in this order. */
struct engine_command {
    /* Unless it is HOLD_NOBODY, the rest waits until nothing runs. A change to the workers needs
     * one. */
    enum hold hold;
    bool clears_cache;
    enum workers_change workers;
    /* From model_description_with_weights. Once loaded, it must last until others have been. */
    const struct model_description *weights;
    bool releases; /* Ends the hold, unless the workers are stopped. */
};

struct command_report {
    struct error failure; /* Or ERROR_NONE. */
    bool has_workers;
    uint64_t weights; /* The last that were loaded, as events name them. */
};

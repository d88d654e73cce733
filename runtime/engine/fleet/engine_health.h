/* Whether the engine serves, and if not, why. */
#pragma once

#include "base/error.h"

enum engine_state {
    ENGINE_STARTING,
    ENGINE_READY,
    ENGINE_RESTARTING,
    ENGINE_STALLED, /* Work waits and nothing has moved for too long. No wake-up announces it. */
    ENGINE_FAILED,  /* For good. Every request has been given its EVENT_DONE. */
};

/* A watchdog should be fed in the first three states: each of them turns into ENGINE_STALLED when
 * the engine stops making progress. */
struct engine_health {
    enum engine_state state;
    char status[128];     /* For people: "loading weights (40%)". */
    struct error failure; /* With ENGINE_FAILED. */
};

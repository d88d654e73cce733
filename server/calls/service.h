/* The state that all requests share. It belongs to the loop's thread. */
#pragma once

#include <sys/queue.h>

#include "config/api_keys.h"
#include "runtime/engine/engine.h"
#include "server/access/tenant.h"
#include "server/api/model/served_model.h"
#include "server/api/request/ignored_fields.h"
#include "server/calls/job_pool.h"
#include "server/calls/turns.h"
#include "server/metrics/request_metrics.h"

struct admin;
struct call;

enum service_phase {
    SERVICE_LOADING,
    SERVICE_SERVING,
    SERVICE_DRAINING,
};

struct service {
    const struct config *config;
    enum service_phase phase;
    bool on_loopback;
    uint32_t max_connections;   /* The setting, or less if descriptors are scarce. */
    struct served_model *model; /* Ready for use only once loading is over. */
    struct engine *engine;      /* NULL until the model's files are there. */
    uint64_t weights;           /* In service, as the engine names them. */
    struct admin *admin;        /* NULL without --enable-admin-routes. */

    struct api_keys *keys;
    struct tenant_list tenants;
    struct job_pool jobs;
    struct turn_line turns;
    LIST_HEAD(, call) calls;
    uint64_t body_bytes;  /* The sum over the tenants. */
    uint64_t reply_bytes; /* The sum over the calls. */
    double last_call_at;  /* When the last one ended that was no probe. */
    struct request_metrics metrics;
    bool has_warned_of[IGNORED_FIELD_COUNT];
};

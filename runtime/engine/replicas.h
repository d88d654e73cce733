/* The caller's side of the replicas: it starts their threads, deals out the requests, and merges
 * their events, health and statistics. Each function has the contract of its namesake in engine.h.
 */
#pragma once

#include "runtime/engine/fleet/fleet.h"

/* Starts as {0}. */
struct replicas {
    struct fleet fleet;
    pthread_t threads[MAX_REPLICAS];
    uint32_t thread_count;
    uint32_t turn;        /* Among equally busy replicas. */
    uint32_t reading;     /* Whose events are being taken, */
    uint32_t events_read; /* and how many have been. */
};

/* Release them also after a failure. */
bool replicas_start(struct replicas *replicas, const struct engine_options *options,
                    struct error *err);
void replicas_release(struct replicas *replicas);

const struct executor_facts *replicas_facts(struct replicas *replicas);
/* Takes the request if it succeeds. */
bool replicas_submit(struct replicas *replicas, struct request *request, struct error *err);
bool replicas_next_event(struct replicas *replicas, struct event *event);

void replicas_read_health(struct replicas *replicas, struct engine_health *health);
void replicas_read_statistics(struct replicas *replicas, struct engine_statistics *statistics);

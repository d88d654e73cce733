/* All that the caller's thread and the replicas' threads share. */
#pragma once

#include <stdatomic.h>

#include "runtime/engine/fleet/engine_command.h"
#include "runtime/engine/fleet/engine_options.h"
#include "runtime/engine/fleet/inbox.h"
#include "runtime/engine/fleet/muster.h"
#include "runtime/engine/fleet/noticeboard.h"
#include "runtime/engine/fleet/replica_choice.h"
#include "runtime/engine/request/outbox.h"

/* Of one replica. */
struct driver_link {
    struct fleet *fleet;
    uint32_t replica;
    struct outbox *outbox;
    struct noticeboard board;
    int doorbell; /* An eventfd. Ring it after adding a request or setting a flag. */
    atomic_bool cancellations;
    atomic_bool pauses; /* Some request's `wants_pause` has changed. */
    /* Each of these is written before its flag is set, and read after it was found set. */
    struct engine_command command;
    atomic_bool has_command;
    struct command_report report;
    atomic_bool has_report;

    /* For struct replica_view. Whoever gives or takes a request changes the load. */
    atomic_uint load;
    atomic_bool has_queue;
    atomic_bool tries_suspects;
    atomic_bool is_retired;
};

struct fleet {
    struct engine_options options;
    struct inbox *inbox;
    struct muster muster;
    atomic_bool stopping;
    /* Requests that replicas have put in their outboxes for others, and those that the caller's
     * thread has passed on since. */
    _Atomic uint64_t returned;
    _Atomic uint64_t passed_on;
    _Atomic uint64_t convictions;
    _Atomic uint64_t holds_given; /* Commands with a hold. Each is counted before it is told. */
    uint32_t count;
    struct driver_link *links;
};

void fleet_ring(void *link);
/* Sets one of the link's flags, and rings unless it was set. */
void fleet_raise(struct driver_link *link, atomic_bool *flag);

enum replica_standing fleet_standing(struct driver_link *link, double now);
/* For a fleet that has been ready. `items` has room for every replica. */
struct replica_views fleet_view(struct fleet *fleet, double now, struct replica_view *items);
bool fleet_is_retired(const struct fleet *fleet); /* All of it. */

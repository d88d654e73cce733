/* The requests that wait for a slot, in a lane for each client: by priority, then by age. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "runtime/engine/request/request.h"

struct lane {
    uint64_t client;
    uint32_t members; /* Requests that have not ended. The lane goes with its last. */
    uint32_t seats;   /* Slots that they hold. */
    uint64_t served_at;
    uint64_t claimed_at; /* When it last claimed an adapter's slot. */
    struct request_list waiting;
    struct request *last_returned; /* Or NULL. Requests resume in order, so a search starts here. */
    LIST_ENTRY(lane) link;
};

/* Starts as {0}. */
struct fair_queue {
    LIST_HEAD(, lane) lanes;
    uint32_t length;
    uint64_t ticks; /* Orders arrivals and services. */
};

/* Gives a new request its lane and its place in time. False when memory runs out. */
bool fair_queue_join(struct fair_queue *queue, struct request *request);
void fair_queue_leave(struct request *request);

/* Of two requests in one lane. */
bool fair_queue_stands_before(const struct request *request, const struct request *other);
/* A request that comes back takes its old place. */
void fair_queue_insert(struct fair_queue *queue, struct request *request);
void fair_queue_remove(struct fair_queue *queue, struct request *request);

void fair_queue_take_seat(struct fair_queue *queue, struct lane *lane);

enum lane_order {
    LANES_IN_TURN,  /* The one served longest ago goes first. It shares out a step's rows. */
    LANES_BY_SEATS, /* Before that, the one with the fewest slots. It shares out slots and pages. */
};

typedef bool request_filter(struct request *request, const void *context);

/* The request whose turn it is, among those that `filter` accepts. NULL if there is none. */
struct request *fair_queue_first(const struct fair_queue *queue, enum lane_order order,
                                 request_filter *filter, const void *context);

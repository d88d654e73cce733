/* Carries requests to the replicas' threads, and bounds how many may wait for their first step, in
 * all replicas together.
 *
 * When the queue is full, a client that has less than an eighth of it still gets in, up to twice
 * the limits. So one key's flood is refused while the other keys are served. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/scoped.h"
#include "runtime/engine/request/request.h"

struct inbox;

struct inbox *inbox_new(uint32_t max_requests, uint64_t max_bytes, struct error *err);
void inbox_free(struct inbox *inbox); /* Accepts NULL. */
DEFINE_SCOPED(inbox)

/* For the caller's thread. They take the request for its `replica`, if they succeed. */
bool inbox_add(struct inbox *inbox, struct request *request, struct error *err);
/* For one that has been added before. No limit applies. */
bool inbox_add_again(struct inbox *inbox, struct request *request, struct error *err);

/* For a replica's thread. Appends the new requests to `arrivals`. They go on counting. */
void inbox_take(struct inbox *inbox, uint32_t replica, struct request_list *arrivals);
void inbox_stop_counting(struct inbox *inbox, const struct request *request);
/* From now on nothing can be added. */
void inbox_close(struct inbox *inbox);

/* Carries requests to the engine's thread, and bounds how many may wait for their first step.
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

/* For the caller's thread. Takes the request if it succeeds. */
bool inbox_add(struct inbox *inbox, struct request *request, struct error *err);

/* For the engine's thread. Appends the new requests to `arrivals`. They go on counting. */
void inbox_take(struct inbox *inbox, struct request_list *arrivals);
void inbox_stop_counting(struct inbox *inbox, const struct request *request);
/* From now on inbox_add fails. */
void inbox_close(struct inbox *inbox);

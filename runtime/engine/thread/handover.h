/* When a replica gives up requests. They leave through its outbox, behind their events, and the
 * caller's thread passes them on. So their events stay in order. For the replica's thread. */
#pragma once

#include "runtime/engine/batcher/batcher.h"
#include "runtime/engine/fleet/fleet.h"

/* Whether another replica could take requests now. */
bool handover_has_taker(struct driver_link *link, double now);
/* For a replica without workers. Suspects stay for their trial, unless the replica has retired, so
 * that a request which kills workers brings down two replicas at most. */
void handover_all(struct driver_link *link, struct batcher *batcher, double now);
/* For one that serves: some of those that have waited for a while, if another replica has room. */
void handover_surplus(struct driver_link *link, struct batcher *batcher, double now);

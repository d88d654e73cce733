/* Brings failed workers back, as often as recovery.h allows. */
#pragma once

#include "runtime/engine/thread/state.h"

/* Blocks until new workers have computed a trial step, so that a broken device is not mistaken for
 * one bad request after another. Goes on tending the requests. */
bool restart_workers(struct driver *driver, struct error *err);

/* That trial step, for workers that have just started. */
bool restart_try_workers(struct driver *driver, bool *is_finite, struct error *err);

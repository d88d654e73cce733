/* Brings failed workers back, as often as recovery.h allows. */
#pragma once

#include <stdbool.h>

#include "runtime/engine/roster/recovery.h"
#include "runtime/ranks/front/executor.h"

/* Blocks until new workers have computed a trial step, so that a broken device is not mistaken for
 * one bad request after another. Calls `options->keep_starting` throughout. */
bool restart_workers(struct executor *executor, const struct executor_options *options,
                     struct recovery *recovery, double step_timeout, struct error *err);
/* That trial step, for workers that have just started. */
bool restart_try_workers(struct executor *executor, const struct executor_options *options,
                         double timeout, bool *is_finite, struct error *err);

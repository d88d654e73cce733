#pragma once

#include "base/error.h"
#include "config/config.h"

/* `bulkhead serve`. Returns true after a signal has stopped it. */
bool serve_run(const struct config *config, struct error *err);

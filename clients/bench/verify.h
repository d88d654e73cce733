/* bench --verify: gets each request's reply alone, then checks that load changes none. */
#pragma once

#include "clients/bench/target.h"

bool verify_run(const struct target *target, struct error *err);
/* Prints nothing, and gives what --json would write. Replies that differ are no error. */
json_t *verify_summarize(const struct target *target, struct error *err);

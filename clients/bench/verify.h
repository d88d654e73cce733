/* bench --verify: gets each request's reply alone, then checks that load changes none. */
#pragma once

#include "clients/bench/target.h"

bool verify_run(const struct target *target, struct error *err);

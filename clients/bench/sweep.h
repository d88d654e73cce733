/* Measures one point after another, and reports them. */
#pragma once

#include "clients/bench/target.h"

bool sweep_run(const struct target *target, struct error *err);

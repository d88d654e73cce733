/* `bulkhead bench --table`: one server on the published rows, beside any that were saved. */
#pragma once

#include "clients/bench/target.h"

bool table_run(const struct target *target, struct error *err);

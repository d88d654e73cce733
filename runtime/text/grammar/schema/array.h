/* The rule for an array: its items, within the bounds on their number. */
#pragma once

#include "runtime/text/grammar/schema/value.h"

uint32_t array_rule(struct schema_compiler *compiler, const struct conjunction *branch);

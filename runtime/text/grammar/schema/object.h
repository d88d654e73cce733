/* The rule for an object: its named properties in the schema's order, and then any others. */
#pragma once

#include "runtime/text/grammar/schema/value.h"

uint32_t object_rule(struct schema_compiler *compiler, const struct conjunction *branch,
                     bool is_tagged);

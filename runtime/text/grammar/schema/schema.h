/* Compiles a JSON Schema to rules. */
#pragma once

#include "base/json.h"
#include "runtime/text/grammar/schema/notation.h"

/* Gives the rules, one for each kind of value, of which a value must match one. */
void compile_schema(struct workshop *shop, const json_t *schema, const struct notation *notation,
                    struct words *rules);

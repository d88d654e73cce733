/* What a branch of a schema asks of strings and numbers, as terms. */
#pragma once

#include "runtime/text/grammar/schema/conjunction.h"

struct string_constraint {
    uint32_t term;
    uint32_t max_length; /* Apart from the term, since a counter enforces it more cheaply. */
};

/* `values` is what conjunction_values gave. */
struct string_constraint strings_of(struct terms *terms, const struct conjunction *branch,
                                    const json_t *values);
/* The values without quotes or brackets: numbers, booleans and null, as far as `types` has them. */
uint32_t bare_values_of(struct terms *terms, const struct conjunction *branch, const json_t *values,
                        unsigned types);

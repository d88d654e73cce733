/* Terms for the text of JSON numbers. Intersect number_shape with one for each constraint. */
#pragma once

#include "base/json.h"
#include "runtime/text/grammar/terms/term.h"

enum number_shape {
    SHAPE_INTEGER,
    SHAPE_ANY,
    SHAPE_BOUNDED, /* An exponent only as Python writes one: 1e-05, 2.5e+16. */
    SHAPE_PLAIN,   /* No exponent. */
};

uint32_t number_shape(struct terms *terms, enum number_shape shape);

struct number_bound {
    const json_t *value;
    bool is_upper;
    bool is_exclusive;
};

/* For any shape but SHAPE_ANY. The bound also holds once the text is rounded to a double. */
uint32_t number_within(struct terms *terms, struct number_bound bound, bool integers_only);
/* For SHAPE_INTEGER or SHAPE_PLAIN, in exact decimal arithmetic. */
uint32_t number_multiple_of(struct terms *terms, const json_t *factor);
/* The usual spellings of one number, for a shape. One that is too large has none, and sets
 * `omits_large_number`. */
uint32_t number_equal_to(struct terms *terms, const json_t *value, enum number_shape shape);

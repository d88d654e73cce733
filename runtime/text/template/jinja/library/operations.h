/* Operators, subscripts and attributes. */
#pragma once

#include <stdbool.h>

#include "runtime/text/template/jinja/values/value.h"

enum operation {
    OPERATION_ADD,
    OPERATION_SUBTRACT,
    OPERATION_MULTIPLY,
    OPERATION_DIVIDE,
    OPERATION_FLOOR_DIVIDE,
    OPERATION_MODULO,
    OPERATION_POWER,
    OPERATION_CONCATENATE,
    OPERATION_EQUAL,
    OPERATION_NOT_EQUAL,
    OPERATION_LESS,
    OPERATION_LESS_OR_EQUAL,
    OPERATION_GREATER,
    OPERATION_GREATER_OR_EQUAL,
    OPERATION_IN,
    OPERATION_NOT_IN,
};

struct value value_operate(struct workspace *space, enum operation operation, struct value left,
                           struct value right);

/* As in Jinja, `a.b` prefers a method and `a["b"]` an item, and each falls back on the other. */
struct value value_attribute(struct workspace *space, struct value value, struct text name);
struct value value_item(struct workspace *space, struct value value, struct value key);
/* A bound that is left out is none. */
struct value value_slice(struct workspace *space, struct value value, struct value start,
                         struct value stop, struct value step);

/* A request's `reasoning_effort`, as the variables that a template understands. */
#pragma once

#include <jansson.h>

#include "runtime/text/template/jinja/values/value.h"

enum effort {
    EFFORT_NONE,
    EFFORT_MINIMAL,
    EFFORT_LOW,
    EFFORT_MEDIUM,
    EFFORT_HIGH,
    EFFORT_XHIGH,
    EFFORT_MAX,
    EFFORT_COUNT,
};

/* As {0}, every effort is passed on as it is. */
struct effort_style {
    bool lacks[EFFORT_COUNT];
    const char *thinking_switch; /* The variable that turns reasoning on and off, or NULL. */
};

const char *effort_name(enum effort effort);
/* `effort` is a string, or NULL. */
void effort_set_variables(struct workspace *space, const struct effort_style *style,
                          const json_t *effort, struct dict *variables);

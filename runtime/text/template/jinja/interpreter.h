/* Runs the tree of syntax.h. */
#pragma once

#include "runtime/text/template/jinja/syntax/syntax.h"

/* The template, each pass of a loop, each call of a macro and each captured block has its own. */
struct scope {
    const struct scope *outer;
    struct dict variables;
};

/* NULL on failure. It lasts as long as the workspace, since a macro may hold on to it. */
struct scope *jinja_new_scope(struct workspace *space, const struct scope *outer);

struct value jinja_evaluate(struct workspace *space, const struct scope *scope,
                            const struct expression *expression);
/* Returns what the statements print. `scope` may be NULL after a failure. */
struct text jinja_capture(struct workspace *space, struct scope *scope,
                          const struct statement *body);

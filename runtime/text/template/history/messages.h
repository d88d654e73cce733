/* Checks a request's messages and tools, and puts them in the shape that templates expect. All
 * their text is marked as the client's, except the roles, which come from a fixed list. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "runtime/text/template/jinja/values/value.h"

/* What a template can take. */
struct message_style {
    bool developer_role;   /* If not, that role becomes "system". */
    bool content_parts;    /* If not, the parts are joined by line feeds. */
    bool string_arguments; /* A call's arguments stay as sent, instead of becoming an object. */
};

struct list messages_to_values(struct workspace *space, const json_t *messages,
                               const struct message_style *style);
/* None if there are no tools. */
struct value tools_to_value(struct workspace *space, const json_t *tools);

/* A server-sent event with a name, which its JSON repeats as `type`. */
#pragma once

#include "base/buffer.h"

/* Leaves the object open, for members that each begin with a comma. */
static inline void named_event_open(const char *name, struct buffer *out)
{
    buffer_append_string(out, "event: ");
    buffer_append_string(out, name);
    buffer_append_string(out, "\ndata: {\"type\":\"");
    buffer_append_string(out, name);
    buffer_append_byte(out, '"');
}

static inline void named_event_close(struct buffer *out)
{
    buffer_append_string(out, "}\n\n");
}

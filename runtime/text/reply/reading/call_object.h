/* Steps that read a call written as one JSON object: {"name": "f", "arguments": {}}. */
#pragma once

#include "runtime/text/reply/reading/call_reader.h"

struct call_object_form {
    bool needs_arguments; /* Without them, the object is no call. */
    const char *close;    /* A marker that may stand where the last brace is missing, or NULL. */
    call_step *after;
};

/* `form` must outlast the reader. */
enum scan_status read_call_object(struct call_reader *reader, const struct call_object_form *form);

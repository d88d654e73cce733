/* A piece of a chat reply. A call is opened, given arguments at least once and closed, with no
 * other delta in between. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_FUNCTION_NAME_BYTES = 128
};

enum reply_delta_kind {
    REPLY_DELTA_REASONING,
    REPLY_DELTA_CONTENT,
    REPLY_DELTA_ARGUMENTS,
    REPLY_DELTA_CALL_OPEN,
    REPLY_DELTA_CALL_CLOSE,
};

/* Valid only during the callback. */
struct reply_delta {
    enum reply_delta_kind kind;
    const char *text; /* Whole characters: never none for the first three kinds. */
    size_t length;

    uint32_t call_index; /* These three come with every delta of a call. */
    const char *call_id;
    const char *call_name;
    bool call_is_broken; /* At its close: it was cut off or went wrong. Otherwise it is JSON. */
};

typedef void reply_delta_callback(void *context, const struct reply_delta *delta);

/* A request's line in the log. It never holds a body, a query, a key or an error's message, which
 * may quote the body. */
#pragma once

#include "server/calls/call.h"

enum {
    MAX_LOGGED_BYTES = 128 /* Of each text that a client chose. */
};

void call_log(const struct call *call, unsigned status);

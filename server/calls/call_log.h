/* A request's line in the log. It never holds a body, a query, a key or an error's message, which
 * may quote the body. */
#pragma once

#include <stdbool.h>

#include "server/api/reply/usage.h"

enum {
    MAX_LOGGED_BYTES = 128 /* Of each text that a client chose. */
};

struct call_summary {
    const char *method; /* Printable, as is the id. */
    const char *path;
    const char *id;
    const char *key_name; /* NULL without a key. */
    unsigned status;
    double seconds;
    struct usage usage;
    bool quiet; /* Logged only for debugging. */
};

void call_log(const struct call_summary *call);

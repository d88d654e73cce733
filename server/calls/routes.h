/* What the server answers, and who may ask. */
#pragma once

#include "server/api/generation_request.h"
#include "server/api/lookups.h"
#include "server/calls/call.h"

enum route_access {
    ACCESS_MODEL,  /* Needs a key, and a model that is being served. The default. */
    ACCESS_KEY,    /* Needs a key. */
    ACCESS_PUBLIC, /* Needs nothing. */
};

/* A route has one of `read`, `lookup` and `handle`. */
struct route {
    const char *method;
    const char *path; /* A final slash makes it a prefix. */
    request_reader *read;
    lookup_function *lookup;
    void (*handle)(struct call *call);
    enum route_access access;
    bool monitors; /* For probes and scrapers: on the metrics port too, and never turned away. */
};

const struct route *route_find(const char *path); /* NULL if there is none. */
void route_run(struct call *call);

/* What the server answers, and who may ask. */
#pragma once

#include "server/calls/call.h"
#include "server/formats/lookups.h"

enum route_access {
    ACCESS_MODEL,  /* Needs a key, and a model that is being served. The default. */
    ACCESS_ADMIN,  /* The same, and the key is an administrator's. */
    ACCESS_KEY,    /* Needs a key. */
    ACCESS_PUBLIC, /* Needs nothing. */
};

/* A route with neither `lookup` nor `handle` generates. */
struct route {
    const char *method;
    const char *path;                 /* A final slash makes it a prefix. */
    const struct wire_format *format; /* NULL if it only needs OpenAI's errors. */
    lookup_function *lookup;
    void (*handle)(struct call *call);
    enum route_access access;
    bool monitors; /* For probes and scrapers: on the metrics port too, and never turned away. */
};

static inline bool route_needs_model(const struct route *route)
{
    return route->access == ACCESS_MODEL || route->access == ACCESS_ADMIN;
}

const struct route *route_find(const struct service *service,
                               const char *path);                  /* NULL if there is none. */
const struct wire_format *route_format(const struct route *route); /* Accepts NULL. */
void route_run(struct call *call);

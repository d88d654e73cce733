/* Decides when requests start, and shows the progress. */
#pragma once

#include "clients/api/client.h"

struct traffic {
    const char *label;
    uint32_t count;
    uint32_t concurrency; /* The most that are open at once. */
    double rate;          /* Poisson arrivals a second, or 0 to start each as soon as it may. */
    uint64_t seed;
    /* Starts one call. `arrival` is 0 without a rate, and else when the request was due. */
    bool (*start)(void *context, uint32_t index, double arrival, struct error *);
    void *context;
    const bool *stop; /* Optional. Once it is set, the open calls are abandoned. */
};

/* No call is open when this returns. */
bool traffic_run(struct client *client, const struct traffic *traffic, struct error *err);

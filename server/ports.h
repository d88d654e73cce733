/* The ports that the server listens on: the API's, and perhaps one for metrics. */
#pragma once

#include "server/calls/service.h"
#include "server/http/http.h"

/* Starts as {0}. */
struct ports {
    struct http_server *api;
    struct http_server *metrics;
    char url[80]; /* Of the API. */
    struct buffer certificate;
    struct buffer private_key;
};

/* Needs the service's keys. Settles its `on_loopback` and `max_connections`. */
bool ports_open(struct ports *ports, uv_loop_t *loop, struct service *service, struct error *err);
void ports_close(struct ports *ports);

/* Calls to one server of the OpenAI API, any number at once, all on the caller's thread. */
#pragma once

#include "base/json.h"
#include "base/scoped.h"
#include "clients/api/event_stream.h"
#include "config/client_config.h"

/* Both are called from client_wait, and must not call the client. */
struct call_handlers {
    /* Gets each event of a stream, or the whole of a plain reply. Errors go to `end` instead. */
    event_handler *event;
    /* `failure` is NULL on success. A refusal with status 400, 413 or 422 is ERROR_UNSUPPORTED,
     * and a 500 or an error in a stream is ERROR_INVALID. */
    void (*end)(void *context, const struct error *failure);
};

struct client;

/* Asks the server for its model unless the endpoint names one. A `timeout` of 0 is none. */
struct client *client_connect(const struct endpoint_config *endpoint, double timeout,
                              struct error *err);
void client_free(struct client *client); /* Accepts NULL. */
DEFINE_SCOPED(client)

const char *client_model(const struct client *client);

/* `route` follows /v1, as "/completions" does. Without a body, the call is a GET. */
bool client_start(struct client *client, const char *route, const json_t *body,
                  const struct call_handlers *handlers, void *context, struct error *err);
size_t client_open_calls(const struct client *client);
/* Handles what has arrived, waiting at most `seconds` for something. A signal ends the wait. */
bool client_wait(struct client *client, double seconds, struct error *err);
/* Hangs up on every open call, without telling its handlers. */
void client_abandon_calls(struct client *client);

/* Makes one plain call, while no other is open. */
json_t *client_call(struct client *client, const char *route, const json_t *body,
                    struct error *err);
/* Likewise, for the Prometheus page that is beside /v1. */
bool client_read_metrics(struct client *client, struct buffer *page, struct error *err);

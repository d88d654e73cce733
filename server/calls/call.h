/* One request, from its headers to its line in the log. A call lasts until its client has gone and
 * its task, if it has one, has let go. Replying to a client that has gone does nothing. */
#pragma once

#include "server/api/reply/usage.h"
#include "server/api/request/wire_format.h"
#include "server/calls/service.h"
#include "server/http/http.h"

struct route;

struct call {
    struct service *service;
    struct http_exchange *exchange; /* NULL once the client has gone. */
    const struct route *route;
    const struct wire_format *format; /* Never NULL. */
    struct tenant *tenant;            /* NULL on a route that needs no key. */
    struct digest key;                /* Zero on a server without keys. */
    char id[32 + 1];                  /* Random, in hexadecimal. */
    double started_at;
    struct buffer method;
    struct buffer path;
    struct buffer client_id; /* From X-Request-Id. */
    struct buffer body;
    size_t reply_bytes;   /* Held for the client, when last counted. */
    unsigned status;      /* 0 until the reply begins. */
    struct reply *stream; /* The task's, from when a stream begins until it ends. */
    bool delivered;
    bool quiet; /* A probe or a scrape, logged only for debugging. */
    struct usage usage;

    void *task;
    /* Tells the task that its result is no longer wanted. It must not let go at once. */
    void (*abandon)(void *task);
    LIST_ENTRY(call) link;
};

/* The gate then sets its route and format. */
struct call *call_new(struct service *service, struct http_exchange *exchange);
void call_end_exchange(struct call *call, bool delivered);
void call_end_task(struct call *call);

/* For the reply's X-Request-Id and the log: the client's own, if it sent one. */
static inline const char *call_request_id(const struct call *call)
{
    return call->client_id.data ? call->client_id.data : call->id;
}

/* Gathers the body, within the limits on its size and on all bodies together. */
bool call_check_body_size(const struct call *call, uint64_t length, struct api_error *failure);
void call_receive(struct call *call, const char *bytes, size_t length);
void call_release_body(struct call *call);

static inline bool call_awaits_reply(const struct call *call)
{
    return call->exchange && (call->status == 0 || call->stream);
}

/* The reply now holds `length` bytes. Counts them against the limit on all replies together. */
bool call_hold_reply(struct call *call, size_t length, struct api_error *failure);

/* Lists them in a header of the reply to come. The log warns once of each. */
bool call_name_ignored_fields(struct call *call, const bool ignores[IGNORED_FIELD_COUNT],
                              struct error *err);

/* Both take the body's bytes. */
void call_reply(struct call *call, unsigned status, const char *content_type, struct rope *body);
void call_reply_json(struct call *call, struct rope *body);
/* For JSON whose values need no escaping. */
void call_reply_printf(struct call *call, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void call_begin_stream(struct call *call, struct reply *stream, const struct buffer *opening);
void call_end_stream(struct call *call);
/* Answers with the error's status, or ends the stream with it. Abandons the task. */
void call_fail(struct call *call, const struct api_error *failure);
void call_refuse(struct call *call, enum error_code code, const char *message);

/* What http_server.c drives, and the state that it shares with its exchanges. */
#pragma once

#include <microhttpd.h>
#include <sys/queue.h>

#include "server/http/http.h"

/* One client's socket. It carries one exchange at a time. */
struct http_connection {
    struct http_server *server;
    struct MHD_Connection *daemon_connection;
    struct http_exchange *exchange; /* NULL between requests. */
    int descriptor;
    double deadline; /* For the request now awaited; INFINITY while a reply is owed. */
    /* The daemon misses a close while the connection is suspended, or if it comes with data. */
    uv_poll_t watch;
    bool hung_up; /* The client will send no more. Only a reply that is ready still goes out. */
    LIST_ENTRY(http_connection) link;

    /* Written by silence.c. */
    double silent_since; /* 0 unless it is among the server's silent ones. */
    bool dismissed;
    TAILQ_ENTRY(http_connection) silence_link;
};

struct http_server {
    struct http_options options;
    struct MHD_Daemon *daemon;
    LIST_HEAD(, http_connection) connections;
    uint32_t connection_count;            /* Without those that have been dismissed. */
    TAILQ_HEAD(, http_connection) silent; /* The longest silent comes first. */
    TAILQ_HEAD(, http_exchange) writers;  /* Suspended streams that have something to send. */
    uv_poll_t poll;                       /* On the daemon's epoll descriptor. */
    uv_idle_t backlog; /* Active while the daemon has work that no descriptor announces. */
    uv_timer_t sweep;  /* Deadlines and heartbeats. */
    void (*run_soon)(struct http_server *server); /* An exchange has work for the daemon. */
    int open_handles;
    struct error daemon_error; /* The last thing that the daemon complained of. */
};

/* The daemon's access handler calls these in order, the second for each piece of the body. False
 * hangs up. */
bool exchange_start(struct http_connection *connection, const char *method, const char *path);
bool exchange_receive(struct http_exchange *exchange, const char *bytes, size_t length);
bool exchange_answer(struct http_exchange *exchange);

/* Lets the first `limit` of the server's writers write at the daemon's next run. */
void exchange_resume_writers(struct http_server *server, size_t limit);
void exchange_notice_hang_up(struct http_exchange *exchange);
void exchange_keep_alive(struct http_exchange *exchange, double now);
/* Makes the daemon hang up at its next run. */
void exchange_abort(struct http_exchange *exchange);
void exchange_end(struct http_exchange *exchange, bool delivered);

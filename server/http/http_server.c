/* Runs a libmicrohttpd daemon from a libuv loop, and keeps its connections' deadlines. */
#include <limits.h>
#include <math.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "server/http/exchange.h"
#include "server/http/silence.h"

enum {
    SWEEP_MILLISECONDS = 250,
    WRITERS_PER_RUN = 128, /* Few enough that a new request does not wait behind a large step. */
    CONNECTION_MEMORY_BYTES = 32 << 10, /* Also the limit on a request's headers. */
};

static void on_backlog(uv_idle_t *backlog);

static void run_soon(struct http_server *server)
{
    uv_idle_start(&server->backlog, on_backlog);
}

/* A timeout of zero means that work remains. Longer ones are left to the sweep. */
static void run_daemon(struct http_server *server)
{
    exchange_resume_writers(server, WRITERS_PER_RUN);
    uv_idle_stop(&server->backlog);
    MHD_run(server->daemon);
    MHD_UNSIGNED_LONG_LONG timeout;
    if (!TAILQ_EMPTY(&server->writers) ||
        (MHD_get_timeout(server->daemon, &timeout) == MHD_YES && timeout == 0))
        run_soon(server);
}

static void on_backlog(uv_idle_t *backlog)
{
    run_daemon(backlog->data);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    run_daemon(poll->data);
}

/* The daemon's own timeout only sees silence; a deadline also ends a client that trickles. */
static void on_sweep(uv_timer_t *sweep)
{
    struct http_server *server = sweep->data;
    run_daemon(server);
    silence_make_room(server);
    double now = clock_now();
    struct http_connection *connection;
    LIST_FOREACH (connection, &server->connections, link) {
        if (now > connection->deadline || (connection->hung_up && isfinite(connection->deadline)))
            (void)shutdown(connection->descriptor, SHUT_RDWR);
        else if (connection->exchange)
            exchange_keep_alive(connection->exchange, now);
    }
}

static void on_hang_up(uv_poll_t *watch, int status, int events)
{
    (void)status; /* A reset comes as an error, a close as an event. */
    (void)events;
    struct http_connection *connection = watch->data;
    uv_poll_stop(watch);
    connection->hung_up = true;
    if (connection->exchange)
        exchange_notice_hang_up(connection->exchange);
}

static struct http_connection *connection_new(struct http_server *server,
                                              struct MHD_Connection *daemon_connection)
{
    int descriptor =
        MHD_get_connection_info(daemon_connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    struct http_connection *connection = calloc(1, sizeof *connection);
    if (!connection ||
        uv_poll_init_socket(server->poll.loop, &connection->watch, descriptor) != 0) {
        (void)shutdown(descriptor, SHUT_RDWR);
        free(connection);
        return NULL;
    }
    connection->watch.data = connection;
    uv_poll_start(&connection->watch, UV_DISCONNECT, on_hang_up);
    connection->server = server;
    connection->daemon_connection = daemon_connection;
    connection->descriptor = descriptor;
    connection->deadline = clock_now() + server->options.receive_timeout;
    LIST_INSERT_HEAD(&server->connections, connection, link);
    server->connection_count++;
    silence_begin(connection);
    silence_make_room(server);

    /* Socket buffers hide a client that has vanished or stopped reading; the kernel sees both. */
    unsigned milliseconds = (unsigned)MIN(server->options.send_timeout * 1000, INT_MAX);
    (void)setsockopt(descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, &milliseconds, sizeof milliseconds);
    return connection;
}

static void free_after_close(uv_handle_t *watch)
{
    free(watch->data);
}

static void on_connection(void *context, struct MHD_Connection *daemon_connection, void **slot,
                          enum MHD_ConnectionNotificationCode code)
{
    struct http_server *server = context;
    struct http_connection *connection = *slot;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        *slot = connection_new(server, daemon_connection);
    } else if (connection) {
        LIST_REMOVE(connection, link);
        silence_end(connection);
        server->connection_count -= !connection->dismissed;
        uv_close((uv_handle_t *)&connection->watch, free_after_close);
    }
}

static enum MHD_Result on_access(void *context, struct MHD_Connection *daemon_connection,
                                 const char *path, const char *method, const char *version,
                                 const char *bytes, size_t *length, void **slot)
{
    (void)context;
    (void)version;
    struct http_connection *connection =
        MHD_get_connection_info(daemon_connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
            ->socket_context;
    if (!connection || connection->dismissed)
        return MHD_NO;

    bool keep;
    if (!*slot) {
        *slot = connection;
        keep = exchange_start(connection, method, path);
    } else if (*length > 0) {
        keep = exchange_receive(connection->exchange, bytes, *length);
        *length = 0;
    } else {
        keep = exchange_answer(connection->exchange);
    }
    return keep ? MHD_YES : MHD_NO;
}

static void on_completed(void *context, struct MHD_Connection *daemon_connection, void **slot,
                         enum MHD_RequestTerminationCode code)
{
    (void)context;
    struct http_connection *connection = *slot;
    *slot = NULL;
    if (!connection || !connection->exchange)
        return;
    exchange_end(connection->exchange, code == MHD_REQUEST_TERMINATED_COMPLETED_OK);
    connection->exchange = NULL;
    silence_begin(connection);
    connection->deadline = clock_now() + connection->server->options.keep_alive_timeout;
    MHD_set_connection_option(daemon_connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
}

/* The daemon's complaints may quote a client, so they stay out of the log. */
__attribute__((format(printf, 2, 0))) static void on_complaint(void *context, const char *format,
                                                               va_list arguments)
{
    struct http_server *server = context;
    if (server->daemon || server->daemon_error.code != ERROR_NONE)
        return;
    SCOPED_BUFFER text = {0};
    buffer_vprintf(&text, format, arguments);
    const char *line = buffer_string(&text);
    error_write(&server->daemon_error, ERROR_SYSTEM, "%.*s", (int)strcspn(line, "\n"), line);
}

static bool start_daemon(struct http_server *server, int listener, struct error *err)
{
    const struct http_options *options = &server->options;
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG;
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)options->certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)options->private_key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL},
    };
    if (options->certificate)
        flags |= MHD_USE_TLS;
    else
        tls[0].option = MHD_OPTION_END;

    /* clang-format off */
    server->daemon = MHD_start_daemon(
        flags, 0, NULL, NULL, on_access, NULL,
        MHD_OPTION_EXTERNAL_LOGGER, on_complaint, server,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
        MHD_OPTION_CONNECTION_LIMIT, options->max_connections + options->spare_connections,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY_BYTES,
        MHD_OPTION_ARRAY, tls,
        MHD_OPTION_END);
    /* clang-format on */
    if (!server->daemon)
        return error_set(err, ERROR_SYSTEM, "cannot start serving %s: %s",
                         options->certificate ? "HTTPS with this certificate and key" : "HTTP",
                         server->daemon_error.message);
    return true;
}

static bool attach_to_loop(struct http_server *server, uv_loop_t *loop, struct error *err)
{
    int epoll = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    int status = uv_poll_init(loop, &server->poll, epoll);
    if (status != 0)
        return error_set(err, ERROR_SYSTEM, "cannot watch for clients: %s", uv_strerror(status));
    uv_idle_init(loop, &server->backlog);
    uv_timer_init(loop, &server->sweep);
    server->poll.data = server;
    server->backlog.data = server;
    server->sweep.data = server;
    server->open_handles = 3; /* Those above. The last to close frees the server. */
    uv_poll_start(&server->poll, UV_READABLE, on_readable);
    uv_timer_start(&server->sweep, on_sweep, 0, SWEEP_MILLISECONDS);
    return true;
}

struct http_server *http_server_new(uv_loop_t *loop, int listener,
                                    const struct http_options *options, struct error *err)
{
    struct http_server *server = calloc(1, sizeof *server);
    if (!server) {
        close(listener);
        error_out_of_memory(err);
        return NULL;
    }
    server->options = *options;
    server->run_soon = run_soon;
    TAILQ_INIT(&server->writers);
    TAILQ_INIT(&server->silent);
    if (start_daemon(server, listener, err) && attach_to_loop(server, loop, err))
        return server;
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    free(server);
    return NULL;
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct http_server *server = handle->data;
    if (--server->open_handles == 0)
        free(server);
}

void http_server_close(struct http_server *server)
{
    if (!server)
        return;
    /* Stopping the daemon while a connection is suspended would abort the process. */
    struct http_connection *connection;
    LIST_FOREACH (connection, &server->connections, link) {
        if (connection->exchange)
            exchange_abort(connection->exchange);
    }
    uv_close((uv_handle_t *)&server->poll, on_handle_closed);
    uv_close((uv_handle_t *)&server->backlog, on_handle_closed);
    uv_close((uv_handle_t *)&server->sweep, on_handle_closed);
    MHD_stop_daemon(server->daemon);
}

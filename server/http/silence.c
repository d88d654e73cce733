#include "server/http/silence.h"

#include <sys/socket.h>

#include "base/clock.h"

/* For a request that is on its way. A burst of real clients is better told 503 than hung up on. */
static const double GRACE_SECONDS = 0.5;

void silence_begin(struct http_connection *connection)
{
    silence_end(connection);
    if (connection->dismissed)
        return;
    connection->silent_since = clock_now();
    TAILQ_INSERT_TAIL(&connection->server->silent, connection, silence_link);
}

void silence_end(struct http_connection *connection)
{
    if (connection->silent_since > 0)
        TAILQ_REMOVE(&connection->server->silent, connection, silence_link);
    connection->silent_since = 0;
}

void silence_make_room(struct http_server *server)
{
    while (server->connection_count > server->options.max_connections) {
        struct http_connection *oldest = TAILQ_FIRST(&server->silent);
        if (!oldest || clock_now() - oldest->silent_since < GRACE_SECONDS)
            return;
        silence_end(oldest);
        oldest->dismissed = true;
        server->connection_count--;
        (void)shutdown(oldest->descriptor, SHUT_RDWR);
    }
}

/* The connections whose client owes us a request, or the rest of one. They cost a stranger nothing,
 * so in a crowd they are dismissed, the longest silent first. */
#pragma once

#include "server/http/exchange.h"

/* From now on, or anew, the connection waits for its client. */
void silence_begin(struct http_connection *connection);
void silence_end(struct http_connection *connection); /* It need not have begun. */
/* Dismisses as many as are over the server's limit, or as have been silent for long enough. */
void silence_make_room(struct http_server *server);

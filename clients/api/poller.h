/* Drives a libcurl multi handle with epoll, so that a wake-up costs the same however many
 * transfers are open. */
#pragma once

#include <curl/curl.h>

#include "base/error.h"

struct poller;

struct poller *poller_new(struct error *err);
void poller_free(struct poller *poller); /* Accepts NULL. Remove every transfer first. */
CURLM *poller_multi(const struct poller *poller);
/* Does the work that is ready, waiting at most `seconds` for some. A signal ends the wait. */
bool poller_run(struct poller *poller, double seconds, struct error *err);

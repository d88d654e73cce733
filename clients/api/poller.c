#include "clients/api/poller.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/file.h"

enum {
    EVENTS_PER_WAIT = 256,
    MOST_KEPT_CONNECTIONS = 1 << 16,
};

struct poller {
    CURLM *multi;
    int epoll;
    double timer; /* When libcurl wants its next call. */
};

static int watch_socket(CURL *transfer, curl_socket_t socket, int wanted, void *context,
                        void *socket_context)
{
    (void)transfer;
    (void)socket_context;
    const struct poller *poller = context;
    if (wanted == CURL_POLL_REMOVE) {
        (void)epoll_ctl(poller->epoll, EPOLL_CTL_DEL, socket, NULL); /* It may be closed. */
        return 0;
    }
    struct epoll_event event = {
        .events = (wanted & CURL_POLL_IN ? EPOLLIN : 0) | (wanted & CURL_POLL_OUT ? EPOLLOUT : 0),
        .data.fd = socket,
    };
    if (epoll_ctl(poller->epoll, EPOLL_CTL_MOD, socket, &event) == 0)
        return 0;
    return epoll_ctl(poller->epoll, EPOLL_CTL_ADD, socket, &event);
}

static int set_timer(CURLM *multi, long milliseconds, void *context)
{
    (void)multi;
    struct poller *poller = context;
    poller->timer = milliseconds < 0 ? INFINITY : clock_now() + (double)milliseconds / 1000;
    return 0;
}

struct poller *poller_new(struct error *err)
{
    struct poller *poller = malloc(sizeof *poller);
    if (!poller) {
        error_out_of_memory(err);
        return NULL;
    }
    *poller = (struct poller){curl_multi_init(), epoll_create1(EPOLL_CLOEXEC), INFINITY};
    if (!poller->multi || poller->epoll < 0) {
        error_set_errno(err, "cannot start the HTTP client");
        poller_free(poller);
        return NULL;
    }
    curl_multi_setopt(poller->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(poller->multi, CURLMOPT_SOCKETDATA, poller);
    curl_multi_setopt(poller->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(poller->multi, CURLMOPT_TIMERDATA, poller);
    curl_multi_setopt(poller->multi, CURLMOPT_MAXCONNECTS, (long)MOST_KEPT_CONNECTIONS);
    return poller;
}

void poller_free(struct poller *poller)
{
    if (!poller)
        return;
    curl_multi_cleanup(poller->multi);
    descriptor_close(&poller->epoll);
    free(poller);
}

CURLM *poller_multi(const struct poller *poller)
{
    return poller->multi;
}

static bool act(struct poller *poller, curl_socket_t socket, uint32_t events, struct error *err)
{
    int ready = (events & (EPOLLIN | EPOLLHUP) ? CURL_CSELECT_IN : 0) |
                (events & EPOLLOUT ? CURL_CSELECT_OUT : 0) |
                (events & EPOLLERR ? CURL_CSELECT_ERR : 0);
    int running;
    CURLMcode code = curl_multi_socket_action(poller->multi, socket, ready, &running);
    return code == CURLM_OK || error_set(err, ERROR_SYSTEM, "%s", curl_multi_strerror(code));
}

bool poller_run(struct poller *poller, double seconds, struct error *err)
{
    struct epoll_event events[EVENTS_PER_WAIT];
    seconds = fmax(0, fmin(seconds, poller->timer - clock_now()));
    int count = epoll_wait(poller->epoll, events, COUNT_OF(events), (int)(seconds * 1000));
    if (count < 0 && errno != EINTR)
        return error_set_errno(err, "cannot wait for the server");
    for (int i = 0; i < count; i++) {
        if (!act(poller, events[i].data.fd, events[i].events, err))
            return false;
    }
    if (clock_now() < poller->timer)
        return true;
    poller->timer = INFINITY;
    return act(poller, CURL_SOCKET_TIMEOUT, 0, err);
}

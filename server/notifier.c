/* sd_notify blocks while systemd's queue is full, so it has a thread of its own. On one of libuv's,
 * the watchdog's food could wait behind slow requests. */
#include "server/notifier.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"

enum {
    FEEDS_PER_WATCHDOG_PERIOD = 4,
    LONGEST_SILENCE_SECONDS = 5,
    FAREWELL_SECONDS = 1,
};

/* It may outlive the notifier, so it shares nothing with it but the pipe. */
static void *deliver(void *descriptor)
{
    int queue = (int)(intptr_t)descriptor;
    bool warned = false;
    struct notification next;
    while (TEMP_FAILURE_RETRY(read(queue, &next, sizeof next)) == sizeof next) {
        int result = sd_notify(false, next.text);
        if (result < 0 && !warned)
            log_warning("cannot notify systemd through NOTIFY_SOCKET: %s", strerror(-result));
        warned |= result < 0;
    }
    close(queue);
    return NULL;
}

static bool start_thread(struct notifier *notifier)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    void *argument = (void *)(intptr_t)ends[0]; /* NOLINT(performance-no-int-to-ptr) */
    if (fcntl(ends[1], F_SETFL, O_NONBLOCK) != 0 ||
        pthread_create(&notifier->thread, NULL, deliver, argument) != 0) {
        close(ends[0]);
        close(ends[1]);
        return false;
    }
    notifier->queue = ends[1];
    return true;
}

void notifier_open(struct notifier *notifier)
{
    *notifier = (struct notifier){.queue = -1, .progress_interval = LONGEST_SILENCE_SECONDS};
    const char *path = getenv("NOTIFY_SOCKET");
    if (path && *path && !start_thread(notifier))
        log_warning("cannot start the notifier, so systemd will not learn of readiness");

    uint64_t microseconds;
    if (sd_watchdog_enabled(false, &microseconds) > 0)
        notifier->progress_interval =
            fmin((double)microseconds * 1e-6 / FEEDS_PER_WATCHDOG_PERIOD, LONGEST_SILENCE_SECONDS);
}

void notifier_close(struct notifier *notifier)
{
    if (notifier->queue < 0)
        return;
    descriptor_close(&notifier->queue);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += FAREWELL_SECONDS;
    if (pthread_timedjoin_np(notifier->thread, NULL, &deadline) != 0)
        pthread_detach(notifier->thread);
}

/* A pipe takes a write this small whole or not at all. */
static void post(const struct notifier *notifier, struct notification notification)
{
    if (notifier->queue >= 0 && write(notifier->queue, &notification, sizeof notification) < 0)
        log_write(LOG_LEVEL_DEBUG, "systemd is not reading its notifications; dropped %s",
                  notification.text);
}

void notifier_status(struct notifier *notifier, const char *status)
{
    struct notification line = {0};
    (void)snprintf(line.text, sizeof line.text, "STATUS=%.*s", (int)strcspn(status, "\n"), status);
    if (strcmp(line.text, notifier->status.text) == 0)
        return;
    notifier->status = line;
    post(notifier, line);
}

void notifier_ready(struct notifier *notifier)
{
    notifier->ready = true;
    notifier->next_progress_at = 0;
    post(notifier, (struct notification){"READY=1"});
}

void notifier_progress(struct notifier *notifier)
{
    static const struct notification extension = {"EXTEND_TIMEOUT_USEC=60000000"};
    static const struct notification food = {"WATCHDOG=1"};
    double now = clock_now();
    if (now < notifier->next_progress_at)
        return;
    notifier->next_progress_at = now + notifier->progress_interval;
    post(notifier, notifier->ready ? food : extension);
}

void notifier_stopping(struct notifier *notifier)
{
    post(notifier, (struct notification){"STOPPING=1"});
}

#include "server/notifier.h"

#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"

enum {
    FEEDS_PER_WATCHDOG_PERIOD = 4,
    LONGEST_SILENCE_SECONDS = 5,
};

void notifier_open(struct notifier *notifier)
{
    *notifier = (struct notifier){.descriptor = -1, .address.sun_family = AF_UNIX};
    const char *path = getenv("NOTIFY_SOCKET");
    if (!path || !*path)
        return;
    size_t length = strlen(path);
    if (length < sizeof notifier->address.sun_path)
        notifier->descriptor = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (notifier->descriptor < 0) {
        log_warning("cannot use NOTIFY_SOCKET, so systemd will not learn of readiness");
        return;
    }
    memcpy(notifier->address.sun_path, path, length);
    if (path[0] == '@')
        notifier->address.sun_path[0] = '\0'; /* The abstract namespace. */
    notifier->address_length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);

    const char *microseconds = getenv("WATCHDOG_USEC");
    double watchdog_seconds = microseconds ? strtod(microseconds, NULL) * 1e-6 : INFINITY;
    notifier->progress_interval =
        fmin(watchdog_seconds / FEEDS_PER_WATCHDOG_PERIOD, LONGEST_SILENCE_SECONDS);
}

void notifier_close(struct notifier *notifier)
{
    descriptor_close(&notifier->descriptor);
}

static void send_message(const struct notifier *notifier, const char *message)
{
    if (notifier->descriptor >= 0)
        (void)sendto(notifier->descriptor, message, strlen(message), MSG_NOSIGNAL,
                     (const struct sockaddr *)&notifier->address, notifier->address_length);
}

void notifier_status(struct notifier *notifier, const char *status)
{
    char message[sizeof notifier->status];
    (void)snprintf(message, sizeof message, "STATUS=%.*s", (int)strcspn(status, "\n"), status);
    if (strcmp(message, notifier->status) == 0)
        return;
    memcpy(notifier->status, message, sizeof message);
    send_message(notifier, message);
}

void notifier_ready(struct notifier *notifier)
{
    notifier->ready = true;
    notifier->next_progress_at = 0;
    send_message(notifier, "READY=1");
}

void notifier_progress(struct notifier *notifier)
{
    double now = clock_now();
    if (now < notifier->next_progress_at)
        return;
    notifier->next_progress_at = now + notifier->progress_interval;
    send_message(notifier, notifier->ready ? "WATCHDOG=1" : "EXTEND_TIMEOUT_USEC=60000000");
}

void notifier_stopping(struct notifier *notifier)
{
    send_message(notifier, "STOPPING=1");
}

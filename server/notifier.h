/* Tells systemd how the service is doing, by sd_notify(3)'s protocol. Without NOTIFY_SOCKET in the
 * environment, every call does nothing. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

struct notifier {
    int descriptor;
    struct sockaddr_un address;
    socklen_t address_length;
    bool ready;
    double progress_interval;
    double next_progress_at;
    char status[160];
};

void notifier_open(struct notifier *notifier);
void notifier_close(struct notifier *notifier);

void notifier_status(struct notifier *notifier, const char *status); /* Sent only if it is new. */
void notifier_ready(struct notifier *notifier);
/* Call it often while all is well. It extends the start's time limit, then feeds the watchdog. */
void notifier_progress(struct notifier *notifier);
void notifier_stopping(struct notifier *notifier);

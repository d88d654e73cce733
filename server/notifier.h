/* Tells systemd how the service is doing. No call but the last waits for it. Without NOTIFY_SOCKET
 * in the environment, they all do nothing. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

struct notification {
    char text[160];
};

struct notifier {
    int queue; /* A pipe to the thread, or -1 if there is none. */
    pthread_t thread;
    bool ready;
    double progress_interval;
    double next_progress_at;
    struct notification status;
};

void notifier_open(struct notifier *notifier);

void notifier_status(struct notifier *notifier, const char *status); /* Sent only if it is new. */
void notifier_ready(struct notifier *notifier);
/* Call it often while all is well. It extends the start's time limit, then feeds the watchdog. */
void notifier_progress(struct notifier *notifier);
void notifier_stopping(struct notifier *notifier);

void notifier_close(struct notifier *notifier); /* Gives what is still queued a second to leave. */

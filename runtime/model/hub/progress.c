#include "runtime/model/hub/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/log.h"

#define REPORT_SECONDS 0.1
#define LOG_SECONDS 5.0

enum {
    POLL_MICROSECONDS = 20000
};

static void report(struct hub_meter *meter, double now)
{
    static const char bar[] = "====================";
    const int width = sizeof bar - 1;
    const struct hub_progress *progress = &meter->progress;
    double received = (double)progress->received_bytes / 1e6;
    double total = (double)MAX(progress->total_bytes, progress->received_bytes) / 1e6;
    double fresh = MAX(received - (double)meter->first_bytes / 1e6, 0);
    double speed = fresh / MAX(now - meter->started_at, 1e-3);

    if (meter->on_terminal) {
        int filled = total > 0 ? (int)(width * received / total) : 0;
        (void)fprintf(stderr, "\r%-24.32s [%-*.*s] %.1f/%.1f MB, %.0f MB/s\033[K", progress->file,
                      width, filled, bar, received, total, speed);
    } else if (progress->finished || now - meter->logged_at >= LOG_SECONDS) {
        log_info("%s %s: %.1f of %.1f MB, %.1f MB/s",
                 progress->finished ? "downloaded" : "downloading", progress->file, received, total,
                 speed);
        meter->logged_at = now;
    }
    meter->reported_at = now;
    if (meter->request->on_progress)
        meter->request->on_progress(meter->request->context, progress);
}

struct hub_meter hub_meter_start(const struct hub_request *request, const char *file,
                                 uint64_t received_bytes, uint64_t total_bytes)
{
    double now = clock_now();
    struct hub_meter meter = {
        .request = request,
        .progress = {.file = file, .received_bytes = received_bytes, .total_bytes = total_bytes},
        .first_bytes = received_bytes,
        .started_at = now,
        .logged_at = now,
        .on_terminal = isatty(STDERR_FILENO),
    };
    report(&meter, now);
    return meter;
}

void hub_meter_update(struct hub_meter *meter, uint64_t received_bytes)
{
    meter->progress.received_bytes = received_bytes;
    double now = clock_now();
    if (now - meter->reported_at >= REPORT_SECONDS)
        report(meter, now);
}

void hub_meter_stop(struct hub_meter *meter, bool finished)
{
    meter->progress.finished = finished;
    report(meter, clock_now());
    if (meter->on_terminal)
        (void)fputc('\n', stderr);
}

bool hub_pause(const struct hub_request *request, double seconds, struct error *err)
{
    double deadline = clock_now() + seconds;
    while (!request->is_cancelled || !request->is_cancelled(request->context)) {
        if (clock_now() >= deadline)
            return true;
        usleep(POLL_MICROSECONDS);
    }
    return error_set(err, ERROR_UNAVAILABLE, "cancelled");
}

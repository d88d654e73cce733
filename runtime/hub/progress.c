#include "runtime/hub/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/log.h"

#define REDRAW_SECONDS 0.1
#define LOG_SECONDS 5.0
#define MEGABYTE 1e6

static void show(struct hub_progress *progress, const char *verb)
{
    static const char bar[] = "====================";
    const int width = sizeof bar - 1;
    progress->shown_at = clock_now();
    double received = (double)progress->received_bytes / MEGABYTE;
    double total = (double)MAX(progress->total_bytes, progress->received_bytes) / MEGABYTE;
    double fresh = MAX(received - (double)progress->resumed_bytes / MEGABYTE, 0);
    double speed = fresh / MAX(progress->shown_at - progress->started_at, 1e-3);

    if (progress->on_terminal) {
        int filled = total > 0 ? (int)(width * received / total) : 0;
        (void)fprintf(stderr, "\r%-24.32s [%-*.*s] %.1f/%.1f MB, %.0f MB/s\033[K", progress->file,
                      width, filled, bar, received, total, speed);
    } else {
        log_info("%s %s: %.1f of %.1f MB, %.1f MB/s", verb, progress->file, received, total, speed);
    }
}

struct hub_progress hub_progress_start(const char *file, uint64_t resumed_bytes,
                                       uint64_t total_bytes)
{
    double now = clock_now();
    struct hub_progress progress = {
        .file = file,
        .resumed_bytes = resumed_bytes,
        .received_bytes = resumed_bytes,
        .total_bytes = total_bytes,
        .started_at = now,
        .shown_at = now,
        .on_terminal = isatty(STDERR_FILENO),
    };
    if (progress.on_terminal)
        show(&progress, "downloading");
    return progress;
}

void hub_progress_update(struct hub_progress *progress, uint64_t received_bytes)
{
    progress->received_bytes = received_bytes;
    if (clock_now() - progress->shown_at >= (progress->on_terminal ? REDRAW_SECONDS : LOG_SECONDS))
        show(progress, "downloading");
}

void hub_progress_stop(struct hub_progress *progress, bool finished)
{
    if (finished || progress->on_terminal)
        show(progress, "downloaded");
    if (progress->on_terminal)
        (void)fputc('\n', stderr);
}

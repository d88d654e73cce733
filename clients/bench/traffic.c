#include "clients/bench/traffic.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/rng.h"
#include "clients/terminal.h"

enum {
    BAR_WIDTH = 30,
};

static const double redraw_seconds = 0.1;
static const char clear_line[] = "\r\033[K";

static void draw_progress(const struct traffic *traffic, size_t done, double seconds)
{
    char bar[BAR_WIDTH + 1] = {0};
    for (size_t i = 0; i < BAR_WIDTH; i++)
        bar[i] = i * traffic->count < done * BAR_WIDTH ? '#' : '.';
    (void)fprintf(stderr, "%s%s [%s] %zu/%u, %.0f s", clear_line, traffic->label, bar, done,
                  traffic->count, seconds);
}

static bool run(struct client *client, const struct traffic *traffic, bool shows_progress,
                struct error *err)
{
    struct rng rng = {traffic->seed};
    const double began = clock_now();
    double due = traffic->rate > 0 ? began : 0;
    double redraw = began;
    for (uint32_t started = 0; started < traffic->count || client_open_calls(client) > 0;) {
        double now = clock_now();
        double patience = redraw_seconds;
        if (started < traffic->count && client_open_calls(client) < traffic->concurrency) {
            patience = fmin(patience, due - now);
            if (due <= now) {
                if (!traffic->start(traffic->context, started++, due, err))
                    return false;
                due += traffic->rate > 0 ? -log1p(-rng_uniform(&rng)) / traffic->rate : 0;
            }
        }
        if (shows_progress && now >= redraw) {
            draw_progress(traffic, started - client_open_calls(client), now - began);
            redraw = now + redraw_seconds;
        }
        /* Even between two starts, so that a burst does not delay the timing of others' tokens. */
        if (!client_wait(client, patience, err))
            return false;
        if (traffic->stop && *traffic->stop)
            break;
    }
    return true;
}

bool traffic_run(struct client *client, const struct traffic *traffic, struct error *err)
{
    bool shows_progress = terminal_takes_styles(STDERR_FILENO);
    bool finished = run(client, traffic, shows_progress, err);
    client_abandon_calls(client);
    if (shows_progress)
        (void)fputs(clear_line, stderr);
    return finished;
}

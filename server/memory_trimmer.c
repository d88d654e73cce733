#include "server/memory_trimmer.h"

#include <malloc.h>

#include "base/clock.h"

enum {
    INTERVAL_SECONDS = 1,
    LARGE_BLOCK_BYTES = 1 << 20,
};

/* malloc_trim leaves the top of a helper thread's heap alone. Only `free` shrinks that, and not
 * if a burst has raised malloc's thresholds, or while small blocks wait there unmerged. */
void memory_trimmer_init(struct memory_trimmer *trimmer)
{
    *trimmer = (struct memory_trimmer){.job.data = trimmer};
    (void)mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
    (void)mallopt(M_TRIM_THRESHOLD, 2 * LARGE_BLOCK_BYTES);
    (void)mallopt(M_MXFAST, 0);
}

static void trim(uv_work_t *job)
{
    (void)job;
    malloc_trim(0);
}

static void on_trimmed(uv_work_t *job, int status)
{
    (void)status;
    ((struct memory_trimmer *)job->data)->is_running = false;
}

void memory_trimmer_tick(struct memory_trimmer *trimmer, uv_loop_t *loop, double last_call_at)
{
    double now = clock_now();
    if (trimmer->is_running || last_call_at <= trimmer->began_at ||
        now < trimmer->began_at + INTERVAL_SECONDS)
        return;
    trimmer->began_at = now;
    trimmer->is_running = uv_queue_work(loop, &trimmer->job, trim, on_trimmed) == 0;
}

#include "runtime/engine/thread/steps.h"

#include <math.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/log.h"

static const double BACKED_UP_SECONDS = 0.005;

void steps_take_masks(struct driver *driver)
{
    const struct error *failure;
    for (struct sequence *sequence; (sequence = mask_pool_take(driver->masks, &failure));)
        batcher_mask_done(driver->batcher, sequence, failure);
}

/* When the next frame is due. INFINITY if it depends on an event. */
static double next_frame_time(struct driver *driver, enum sampling_need need, double now)
{
    uint32_t open_steps = batcher_open_steps(driver->batcher);
    /* The first of several stages does not work on the steps before, so it must not wait on them.
     */
    bool is_staged = has_stages(&executor_facts(driver->executor)->limits);
    switch (need) {
    case SAMPLING_NEEDS_NOTHING:
        return now;
    case SAMPLING_NEEDS_MASKS:
        return open_steps == 1 || is_staged ? pacing_sample_time(&driver->pacing, now) : INFINITY;
    case SAMPLING_NEEDS_RESULTS:
        return INFINITY;
    case SAMPLING_SENT:
        break;
    }
    bool can_wait = open_steps == 1 && driver->newest_has_rows && !is_staged;
    return can_wait ? pacing_forward_time(&driver->pacing) : now;
}

static void send_adapters(struct driver *driver)
{
    uint32_t slot;
    for (const struct adapter *adapter; (adapter = batcher_next_adapter(driver->batcher, &slot));)
        executor_fill_slot(driver->executor, slot, adapter);
}

double steps_send(struct driver *driver)
{
    for (;;) {
        steps_take_masks(driver);
        enum sampling_need need = batcher_sampling_need(driver->batcher);
        double now = clock_now();
        double due = next_frame_time(driver, need, now);
        if (due > now)
            return due;
        if (need != SAMPLING_SENT) {
            executor_sample(driver->executor, batcher_next_sampling(driver->batcher));
            pacing_sample_sent(&driver->pacing);
            continue;
        }
        /* Replicas together can outrun the one thread that reads their events. */
        if (outbox_is_backed_up(driver->link->outbox))
            return now + BACKED_UP_SECONDS;
        if (batcher_open_steps(driver->batcher) == 0)
            driver->pacing.step_began = now;
        const struct batch *batch = batcher_next_batch(driver->batcher, now);
        if (!batch)
            return INFINITY;
        driver->newest_has_rows = batch->row_count > 0;
        send_adapters(driver);
        executor_forward(driver->executor, batch);
    }
}

static void apply_results(struct driver *driver, const struct output_result *results)
{
    double now = clock_now();
    bool progress =
        batcher_apply_results(driver->batcher, results, executor_exports(driver->executor), now);
    if (progress)
        recovery_note_progress(&driver->recovery);
    pacing_step_returned(&driver->pacing, now, progress);
}

bool steps_await(struct driver *driver, double alarm, struct error *err)
{
    double now = clock_now();
    bool busy = batcher_open_steps(driver->batcher) > 0;
    double deadline =
        busy ? driver->pacing.step_began + driver->step_timeout : now + HEARTBEAT_SECONDS;
    /* Health turns bad well before the workers are given up. */
    double last_progress = busy ? driver->pacing.step_began : deadline;
    noticeboard_post_progress(&driver->link->board, last_progress + driver->step_timeout / 2);

    const struct output_result *results;
    double seconds = fmax(fmin(deadline, alarm) - now, 0);
    eventfd_t rings;
    switch (executor_wait(driver->executor, driver->link->doorbell, seconds, &results, err)) {
    case EXECUTOR_RESULTS:
        apply_results(driver, results);
        return true;
    case EXECUTOR_FAILED:
        return false;
    case EXECUTOR_LOST_ADAPTER:
        log_error("%s", err->message);
        batcher_lose_adapter(driver->batcher, executor_lost_adapter(driver->executor), err);
        break;
    case EXECUTOR_WOKEN:
        (void)eventfd_read(driver->link->doorbell, &rings);
        break;
    case EXECUTOR_TIMEOUT:
        break;
    }
    if (!busy || clock_now() < deadline)
        return true;
    executor_explain_stall(driver->executor, driver->step_timeout, err);
    return false;
}

void steps_doze(struct driver *driver, double seconds)
{
    noticeboard_post_progress(&driver->link->board,
                              clock_now() + seconds + driver->step_timeout / 2);
    struct pollfd doorbell = {.fd = driver->link->doorbell, .events = POLLIN};
    eventfd_t rings;
    if (poll(&doorbell, 1, (int)ceil(seconds * 1000)) > 0)
        (void)eventfd_read(doorbell.fd, &rings);
    steps_take_masks(driver);
}

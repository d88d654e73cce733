#include "runtime/engine/thread/restart.h"

#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "runtime/model/describe/page_groups.h"

static const double POLL_SECONDS = 0.05;

static bool back_off(const struct executor_options *options, double seconds, struct error *err)
{
    double end = clock_now() + seconds;
    while (executor_may_go_on(options, "waiting to restart the workers", err)) {
        if (clock_now() >= end)
            return true;
        nanosleep(&(struct timespec){.tv_nsec = (long)(POLL_SECONDS * 1e9)}, NULL);
    }
    return false;
}

static bool states_are_finite(const struct executor *executor)
{
    bool is_finite = true;
    for (uint32_t i = 0; i < executor_facts(executor)->limits.export_width; i++)
        is_finite = is_finite && isfinite(executor_exports(executor)[i]);
    return is_finite;
}

static bool run_step(struct driver *driver, const struct batch *batch, bool *is_finite,
                     struct error *err)
{
    struct executor *executor = driver->executor;
    bool has_states = batch->export_count > 0;
    struct output_request score = {
        .params = {.top_p = 1, .repetition_penalty = 1},
        .kind = has_states ? OUTPUT_SKIP : OUTPUT_SCORE,
        .mask = NO_MASK,
    };
    executor_forward(executor, batch);
    executor_sample(executor,
                    &(struct sampling){.output_count = batch->output_count, .outputs = &score});
    for (double end = clock_now() + driver->step_timeout; clock_now() < end;) {
        const struct output_result *results;
        enum executor_event event = executor_wait(executor, -1, POLL_SECONDS, &results, err);
        if (event == EXECUTOR_RESULTS && batch->output_count > 0)
            *is_finite = has_states ? states_are_finite(executor) : results[0].status == OUTPUT_OK;
        if (event != EXECUTOR_TIMEOUT)
            return event == EXECUTOR_RESULTS;
        if (!executor_may_go_on(&driver->executor_options, "trying the new workers", err))
            return false;
    }
    executor_explain_stall(executor, driver->step_timeout, err);
    return false;
}

/* Computes one token, then wipes its pages. */
bool restart_try_workers(struct driver *driver, bool *is_finite, struct error *err)
{
    const struct step_limits *limits = &executor_facts(driver->executor)->limits;
    const struct page_groups *groups = &limits->groups;
    uint32_t count = groups->count + groups->state_pages;
    int32_t pages[MAX_PAGE_GROUPS + MAX_STATE_PAGES];
    uint32_t wipes[MAX_PAGE_GROUPS + MAX_STATE_PAGES];
    for (uint32_t page = 0; page < count; page++) {
        pages[page] = (int32_t)page;
        wipes[page] = page;
    }
    struct batch token = {
        .sequence_count = 1,
        .row_count = 1,
        .page_count = count,
        .output_count = 1,
        .export_count = exports_states(limits->export_kind),
        .sequences = &(struct batch_sequence){.row_count = 1},
        .tokens = &(int32_t){0},
        .pages = pages,
        .output_rows = &(uint32_t){0},
        .export_rows = &(uint32_t){0},
    };
    struct batch wipe = {.wipe_count = count, .wipes = wipes};
    return run_step(driver, &token, is_finite, err) && run_step(driver, &wipe, is_finite, err);
}

bool restart_workers(struct driver *driver, struct error *err)
{
    while (back_off(&driver->executor_options, recovery_delay(&driver->recovery), err)) {
        bool started = executor_restart(driver->executor, err);
        bool is_finite; /* If not, requests will say so. */
        if (started && restart_try_workers(driver, &is_finite, err))
            return true;
        executor_stop(driver->executor);
        if (!started && err->code == ERROR_INVALID)
            return error_prefix(err, "the workers cannot be restarted");
        log_error("the workers did not restart: %s", err->message);
        if (!recovery_note_failure(&driver->recovery, 0, err))
            return false;
    }
    return false;
}

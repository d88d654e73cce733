#include "runtime/ranks/front/start_watch.h"

#include "base/clock.h"
#include "config/config.h"

static const double tick_seconds = 0.05;
static const double stopped_seconds = 10; /* Unless --step-timeout says otherwise. */
/* Generous: the driver may be compiling kernels for a card that is newer than this build. */
static const double usual_silent_seconds = 900;

static uint32_t find_stopped(const struct start_watch *watch)
{
    for (uint32_t member = 0; member < watch->member_count; member++) {
        if (group_member_is_stopped(watch->group, member))
            return member;
    }
    return NOBODY;
}

static bool tick(struct start_watch *watch, struct error *err)
{
    watch->next_tick = clock_now() + tick_seconds;
    return executor_may_go_on(watch->options, watch->status, err);
}

bool start_watch_next(struct start_watch *watch, uint32_t *member, struct frame *frame,
                      struct error *err)
{
    double step_timeout = watch->options->config->step_timeout;
    double patience = step_timeout == CONFIG_AUTO ? stopped_seconds : step_timeout;
    double silent_seconds = watch->silent_seconds ? watch->silent_seconds : usual_silent_seconds;

    /* Time is counted in ticks, so that suspending the whole server fails nothing. */
    for (uint32_t ticks = 0, stopped_ticks = 0; ticks * tick_seconds < silent_seconds; ticks++) {
        *member = NOBODY;
        if (clock_now() >= watch->next_tick && !tick(watch, err))
            return false;
        enum group_event event = group_wait(watch->group, -1, watch->next_tick, member, frame, err);
        if (event != GROUP_TIMEOUT)
            return event == GROUP_FRAME;

        *member = find_stopped(watch);
        stopped_ticks = *member == NOBODY ? 0 : stopped_ticks + 1;
        if (stopped_ticks * tick_seconds > patience)
            return error_set(err, ERROR_SYSTEM, "the process was stopped while it started");
    }
    return error_set(err, ERROR_SYSTEM, "no progress for %g s while %s%s%s", silent_seconds,
                     watch->status, watch->advice ? "; " : "", watch->advice ? watch->advice : "");
}

#include "runtime/hub/cancel.h"

#include <unistd.h>

#include "base/clock.h"

enum {
    POLL_MICROSECONDS = 20000,
};

bool hub_may_continue(const struct hub_request *request, struct error *err)
{
    if (request->is_cancelled && request->is_cancelled(request->context))
        return error_set(err, ERROR_UNAVAILABLE, "cancelled");
    return true;
}

bool hub_pause(const struct hub_request *request, double seconds, struct error *err)
{
    double deadline = clock_now() + seconds;
    while (hub_may_continue(request, err)) {
        if (clock_now() >= deadline)
            return true;
        usleep(POLL_MICROSECONDS);
    }
    return false;
}

#include "runtime/engine/thread/commands.h"

#include "base/clock.h"
#include "base/invariant.h"
#include "base/log.h"
#include "runtime/engine/thread/restart.h"

bool command_is_due(const struct engine_command *command, const struct batcher *batcher)
{
    return command->hold == HOLD_NOBODY || batcher_is_settled(batcher);
}

static void stop_workers(struct driver *driver)
{
    assert(batcher_is_settled(driver->batcher));
    executor_stop(driver->executor);
    batcher_forget_workers(driver->batcher);
    driver->present.has_workers = false;
}

static bool try_weights(struct driver *driver, bool are_new, struct error *err)
{
    bool is_finite;
    if (!restart_try_workers(driver, &is_finite, err))
        return false;
    return is_finite || !are_new ||
           error_set(err, ERROR_INVALID, "the weights give logits that are not finite");
}

static bool start_workers(struct driver *driver, const struct model_description *description,
                          struct error *err)
{
    double began = clock_now();
    if (!executor_load(driver->executor, description, err) ||
        !try_weights(driver, description != driver->present.description, err)) {
        executor_stop(driver->executor);
        return false;
    }
    driver->present.has_workers = true;
    driver->present.description = description;
    driver->present.weights = executor_weights_id(executor_facts(driver->executor));
    batcher_name_weights(driver->batcher, driver->present.weights);
    log_info("the workers have started in %.2f s", clock_now() - began);
    return true;
}

static bool replace_workers(struct driver *driver, const struct model_description *weights,
                            struct error *err)
{
    driver->former = driver->present;
    stop_workers(driver);
    if (start_workers(driver, weights, err))
        return true;
    struct error second;
    if (!driver->former.has_workers || start_workers(driver, driver->present.description, &second))
        return false;
    log_error("the former weights cannot be loaded again: %s", second.message);
    return error_prefix(err, "the former weights are lost too, so the server sleeps");
}

static bool revert_workers(struct driver *driver, struct error *err)
{
    stop_workers(driver);
    driver->present.description = driver->former.description;
    driver->present.weights = driver->former.weights;
    batcher_name_weights(driver->batcher, driver->present.weights);
    if (!driver->former.has_workers || start_workers(driver, driver->present.description, err))
        return true;
    log_error("the former weights cannot be loaded again: %s", err->message);
    return false;
}

static bool change_workers(struct driver *driver, const struct engine_command *command,
                           struct error *err)
{
    switch (command->workers) {
    case WORKERS_STAY:
        break;
    case WORKERS_STOP:
        stop_workers(driver);
        break;
    case WORKERS_START:
        return driver->present.has_workers ||
               start_workers(driver, driver->present.description, err);
    case WORKERS_REPLACE:
        return replace_workers(driver, command->weights, err);
    case WORKERS_REVERT:
        return revert_workers(driver, err);
    }
    return true;
}

struct command_report command_carry_out(struct driver *driver, const struct engine_command *command)
{
    struct command_report report = {0};
    if (command->clears_cache)
        batcher_clear_cache(driver->batcher);
    struct error err;
    if (!change_workers(driver, command, &err))
        report.failure = err;
    if (command->releases && driver->present.has_workers)
        batcher_release(driver->batcher);
    report.has_workers = driver->present.has_workers;
    report.weights = driver->present.weights;
    return report;
}

#include "runtime/engine/thread/driver.h"

#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/log.h"
#include "config/config.h"
#include "runtime/engine/thread/commands.h"
#include "runtime/engine/thread/handover.h"
#include "runtime/engine/thread/restart.h"
#include "runtime/engine/thread/steps.h"
#include "runtime/model/description.h"

enum {
    FEWEST_MASK_THREADS = 2,
    MOST_MASK_THREADS = 8,
};

static const double BALANCING_SECONDS = 0.05;
/* How long a failed replica waits for masks, so that their requests can leave with the others. */
static const double MASK_PATIENCE_SECONDS = 0.05;

/* For the default deadline of a step. The speeds, in FLOP/s, are those of very slow devices. */
static const double LEAST_STEP_TIMEOUT_SECONDS = 30;
static const double SLOW_GPU_SPEED = 1e13;
static const double SLOW_CPU_SPEED = 1e10;

static void wake_caller(const struct driver *driver)
{
    driver->fleet->options.wake(driver->fleet->options.context);
}

static void on_dequeued(void *driver, struct request *request)
{
    inbox_stop_counting(((struct driver *)driver)->fleet->inbox, request);
}

static bool on_want_mask(void *driver, struct sequence *sequence)
{
    return mask_pool_submit(((struct driver *)driver)->masks, sequence);
}

static void on_ended(void *driver, struct request *request)
{
    ((struct driver *)driver)->link->load -= request->sequence_count;
    mask_pool_forget(request);
}

/* A request may overtake the command that it was submitted after. Its hold then begins early, so
 * that all replicas draw the line where the caller did. */
static void add_request(struct driver *driver, struct request *request)
{
    if (request->holds_before > driver->holds_begun) {
        driver->holds_begun = request->holds_before;
        batcher_hold(driver->batcher, HOLD_NEWCOMERS);
    }
    batcher_add(driver->batcher, request);
}

static void take_requests(struct driver *driver)
{
    /* The flags first: a request that was marked before they were set has arrived by then. */
    bool cancellations = atomic_exchange(&driver->link->cancellations, false);
    bool pauses = atomic_exchange(&driver->link->pauses, false);
    struct request_list arrivals = TAILQ_HEAD_INITIALIZER(arrivals);
    inbox_take(driver->fleet->inbox, driver->link->replica, &arrivals);
    for (struct request *request; (request = request_list_pop(&arrivals));)
        add_request(driver, request);
    if (pauses)
        batcher_follow_pauses(driver->batcher);
    if (cancellations) {
        static const struct error cancelled = {ERROR_UNAVAILABLE, "the request was cancelled"};
        batcher_fail_abandoned(driver->batcher, &cancelled);
    }
}

/* Statistics go first, so that whoever sees a request's end sees it counted. */
static void publish(struct driver *driver)
{
    batcher_finish_requests(driver->batcher, clock_now());
    struct engine_statistics statistics;
    batcher_read_statistics(driver->batcher, &statistics);
    statistics.worker_restarts = driver->restarts;
    noticeboard_post_statistics(&driver->link->board, &statistics);
    driver->link->has_queue = batcher_roster(driver->batcher)->queue.length > 0;
    driver->link->tries_suspects = batcher_tries_suspects(driver->batcher);
    if (outbox_publish(driver->link->outbox))
        wake_caller(driver);
}

static void announce(struct driver *driver, enum engine_state state, const char *status)
{
    double stalls_at = clock_now() + START_STALL_SECONDS;
    if (noticeboard_post_state(&driver->link->board, state, status, stalls_at))
        wake_caller(driver);
}

/* Without workers, requests still arrive and leave. */
static void tend_requests(struct driver *driver)
{
    take_requests(driver);
    steps_take_masks(driver);
    if (driver->is_recovering)
        handover_all(driver->link, driver->batcher, clock_now());
    publish(driver);
}

static bool keep_starting(void *context, const char *status)
{
    struct driver *driver = context;
    announce(driver, driver->batcher ? ENGINE_RESTARTING : ENGINE_STARTING, status);
    if (driver->batcher)
        tend_requests(driver);
    return !driver->fleet->stopping;
}

/* It is for the slowest replica to tell whether the start has stalled. */
static bool keep_waiting(void *context)
{
    struct driver *driver = context;
    noticeboard_post_progress(&driver->link->board, clock_now() + START_STALL_SECONDS);
    return !driver->fleet->stopping;
}

static bool meet_replicas(void *context, const struct executor_facts *facts, uint32_t *max_context,
                          struct error *err)
{
    struct driver *driver = context;
    struct muster_member member = {driver->link->replica, facts, keep_waiting, driver};
    return muster_meet(&driver->fleet->muster, &member, max_context, err);
}

static void announce_ready(struct driver *driver)
{
    announce(driver, ENGINE_READY, driver->present.has_workers ? "ready" : "asleep");
    driver->pacing = (struct pacing){0};
}

/* What was submitted or aborted before a command is taken before its hold. */
static void take_requests_and_command(struct driver *driver)
{
    bool has_command = atomic_exchange(&driver->link->has_command, false);
    take_requests(driver);
    if (has_command) {
        driver->holds_begun = driver->fleet->holds_given;
        batcher_hold(driver->batcher, driver->link->command.hold);
        driver->owes_report = true;
    }
}

static void carry_out_command(struct driver *driver)
{
    struct driver_link *link = driver->link;
    link->report = command_carry_out(driver, &link->command);
    if (link->command.workers != WORKERS_STAY)
        announce_ready(driver);
    publish(driver);
    driver->owes_report = false;
    link->has_report = true;
    wake_caller(driver);
}

static void balance(struct driver *driver)
{
    double now = clock_now();
    if (now < driver->next_balancing)
        return;
    driver->next_balancing = now + BALANCING_SECONDS;
    handover_surplus(driver->link, driver->batcher, now);
}

/* Returns true when told to stop, and false when the workers fail. */
static bool serve(struct driver *driver, struct error *err)
{
    announce_ready(driver);
    while (!driver->fleet->stopping) {
        take_requests_and_command(driver);
        double alarm = driver->present.has_workers ? steps_send(driver) : INFINITY;
        if (driver->fleet->count > 1)
            balance(driver);
        publish(driver);
        if (driver->owes_report && command_is_due(&driver->link->command, driver->batcher))
            carry_out_command(driver);
        else if (!driver->present.has_workers)
            steps_doze(driver, HEARTBEAT_SECONDS);
        else if (!steps_await(driver, alarm, err))
            return false;
    }
    return true;
}

/* This comes before the workers are stopped, which can take seconds. */
static void hand_over_promptly(struct driver *driver)
{
    double deadline = clock_now() + MASK_PATIENCE_SECONDS;
    for (double now; handover_has_taker(driver->link, now = clock_now());) {
        tend_requests(driver);
        if (now >= deadline || !batcher_awaits_masks(driver->batcher))
            return;
        steps_doze(driver, deadline - now);
    }
}

/* A request that kills workers may be convicted by another replica than the first that it met. */
static void note_convictions(struct driver *driver)
{
    uint64_t convictions = driver->fleet->convictions;
    if (convictions != driver->known_convictions)
        recovery_note_progress(&driver->recovery);
    driver->known_convictions = convictions;
}

/* `err` comes in as the cause. */
static bool recover(struct driver *driver, double uptime, struct error *err)
{
    log_error("the workers have failed: %s", err->message);
    announce(driver, ENGINE_RESTARTING, "stopping the workers");
    driver->is_recovering = true;
    if (batcher_recover(driver->batcher, err)) {
        log_warning("one request keeps making the workers fail, and gets an error");
        driver->fleet->convictions++;
    }
    hand_over_promptly(driver);
    executor_stop(driver->executor);
    note_convictions(driver);
    if (!recovery_note_failure(&driver->recovery, uptime, err))
        return false;
    driver->restarts++;
    double began = clock_now();
    if (!restart_workers(driver, err))
        return false;
    driver->is_recovering = false;
    log_info("the workers have restarted in %.2f s; open requests go on", clock_now() - began);
    return true;
}

static void serve_through_failures(struct driver *driver, struct error *err)
{
    for (;;) {
        double ready_at = clock_now();
        bool told_to_stop = serve(driver, err);
        if (told_to_stop || !recover(driver, clock_now() - ready_at, err))
            return;
    }
}

static double choose_step_timeout(const struct engine_options *options,
                                  const struct executor_facts *facts)
{
    if (options->config->step_timeout != CONFIG_AUTO)
        return options->config->step_timeout;
    /* The largest step: a multiplication and an addition for each parameter and row. */
    double operations =
        2.0 * (double)options->description->parameter_count * facts->limits.max_rows;
    return LEAST_STEP_TIMEOUT_SECONDS +
           operations / (facts->on_cuda ? SLOW_GPU_SPEED : SLOW_CPU_SPEED);
}

static bool start_alone(struct driver *driver, struct error *err)
{
    const struct engine_options *options = &driver->fleet->options;
    driver->executor_options = (struct executor_options){
        .config = options->config,
        .description = options->description,
        .keep_starting = keep_starting,
        .context = driver,
        .replica = driver->link->replica,
        .meet_replicas = driver->fleet->count > 1 ? meet_replicas : NULL,
    };
    driver->executor = executor_start(&driver->executor_options, err);
    if (!driver->executor)
        return false;
    const struct executor_facts *facts = executor_facts(driver->executor);
    driver->step_timeout = choose_step_timeout(options, facts);

    uint32_t threads = host_processor_count() / 2 / driver->fleet->count;
    threads = MIN(MAX(threads, FEWEST_MASK_THREADS), MOST_MASK_THREADS);
    driver->masks = mask_pool_new(facts->limits.vocabulary, threads, fleet_ring, driver->link, err);
    if (!driver->masks)
        return false;
    struct batcher_hooks hooks = {driver, on_dequeued, on_want_mask, on_ended};
    driver->batcher =
        batcher_new(&facts->limits, &facts->speculation, &hooks, driver->link->outbox, err);
    if (!driver->batcher)
        return false;
    driver->present = (struct loaded_model){true, options->description, executor_weights_id(facts)};
    batcher_name_weights(driver->batcher, driver->present.weights);
    publish(driver);
    return true;
}

static bool start(struct driver *driver, struct error *err)
{
    uint32_t max_context;
    if (!start_alone(driver, err) ||
        !meet_replicas(driver, executor_facts(driver->executor), &max_context, err)) {
        if (driver->fleet->count > 1)
            muster_leave(&driver->fleet->muster, driver->link->replica, err);
        return false;
    }
    noticeboard_post_facts(&driver->link->board, executor_facts(driver->executor));
    return true;
}

/* A replica that has given up passes on whatever still reaches it, as long as any other has not. */
static void retire(struct driver *driver, const struct error *cause)
{
    struct fleet *fleet = driver->fleet;
    driver->link->is_retired = true;
    for (uint32_t replica = 0; replica < fleet->count; replica++)
        fleet_ring(&fleet->links[replica]);
    if (fleet->stopping || fleet_is_retired(fleet))
        return;
    log_error("giving up, while the other replicas go on: %s", cause->message);
    wake_caller(driver); /* A command may wait for this replica alone. */
    while (!fleet->stopping && !fleet_is_retired(fleet)) {
        tend_requests(driver);
        steps_doze(driver, HEARTBEAT_SECONDS);
    }
}

static void fail_all_requests(struct driver *driver, const struct error *cause)
{
    inbox_close(driver->fleet->inbox);
    take_requests(driver);
    batcher_fail_all(driver->batcher, cause);
    batcher_recover(driver->batcher, cause);
    mask_pool_wait(driver->masks);
    steps_take_masks(driver);
    publish(driver);
}

void *driver_run(void *argument)
{
    struct driver_link *link = argument;
    struct driver driver = {.fleet = link->fleet, .link = link};
    char name[32];
    (void)snprintf(name, sizeof name, "replica %u", link->replica);
    log_set_thread_subject(link->fleet->count > 1 ? name : NULL);

    struct error err = {ERROR_UNAVAILABLE, "the engine has stopped"};
    bool has_started = start(&driver, &err);
    if (has_started)
        serve_through_failures(&driver, &err);
    executor_free(driver.executor);
    if (has_started)
        retire(&driver, &err);
    if (driver.batcher) {
        struct error cause = err;
        cause.code = ERROR_UNAVAILABLE;
        fail_all_requests(&driver, &cause);
    }
    batcher_free(driver.batcher);
    mask_pool_free(driver.masks);
    if (!driver.fleet->stopping) {
        noticeboard_post_failure(&link->board, &err);
        wake_caller(&driver);
    }
    log_set_thread_subject(NULL);
    return NULL;
}

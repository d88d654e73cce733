/* An agent's life as a daemon: its model, its signals and systemd. */
#include "server/headless.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/log_queue.h"
#include "runtime/hub/hub.h"
#include "runtime/model/description.h"
#include "runtime/ranks/agent/agent.h"
#include "server/model_request.h"
#include "server/notifier.h"

static atomic_bool is_signalled;

static void on_signal(int number)
{
    if (atomic_exchange(&is_signalled, true))
        _exit(128 + number); /* The workers die with this process. */
}

static bool keep_running(void *context, const char *status)
{
    struct notifier *notifier = context;
    notifier_status(notifier, is_signalled ? "stopping" : status);
    notifier_progress(notifier);
    return !is_signalled;
}

static bool stops_fetching(void *notifier)
{
    return !keep_running(notifier, "fetching the model");
}

static bool run(const struct config *config, struct notifier *notifier, struct error *err)
{
    struct hub_request request = model_request(config);
    request.is_cancelled = stops_fetching;
    request.context = notifier;
    SCOPED_MEMORY char *folder = hub_resolve(&request, err);
    if (!folder)
        return is_signalled;
    notifier_ready(notifier);
    return agent_run(&(struct agent_options){config, folder, keep_running, notifier}, err);
}

bool headless_run(const struct config *config, struct error *err)
{
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGHUP, SIG_IGN); /* It has no keys to read again. */
    (void)signal(SIGTERM, on_signal);
    (void)signal(SIGINT, on_signal);
    if (!log_queue_start(err))
        return false;
    struct notifier notifier;
    notifier_open(&notifier);
    bool was_stopped = run(config, &notifier, err);
    notifier_stopping(&notifier);
    notifier_close(&notifier);
    return was_stopped;
}

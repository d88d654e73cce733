/* The daemon's life: listen, load, serve, drain, stop. */
#include "server/serve.h"
#include "server/api/model/vector_model.h"

#include <math.h>
#include <signal.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/log_queue.h"
#include "server/admin/admin.h"
#include "server/calls/call.h"
#include "server/calls/generation.h"
#include "server/loader.h"
#include "server/memory_trimmer.h"
#include "server/notifier.h"
#include "server/ports.h"

enum {
    TICK_MILLISECONDS = 50,
    FAREWELL_SECONDS = 1, /* For the errors that end a drain to reach their clients. */
};

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

struct daemon {
    uv_loop_t loop;
    uv_async_t wake;
    uv_timer_t tick;
    uv_signal_t signals[COUNT_OF(handled_signals)];

    struct service service;
    struct ports ports;
    struct loader loader;
    struct notifier notifier;
    struct memory_trimmer trimmer;

    double drain_deadline;
    bool cut_off; /* The requests that outlasted the drain have been failed. */
    bool signalled;
    struct error failure;
};

static const char *example_request(const struct served_model *model)
{
    if (model->vectors && model->vectors->head)
        return "/v1/rerank -d '{\"query\": \"Who purrs?\", \"documents\": [\"Dogs\", \"Cats\"]}'";
    if (model->vectors)
        return "/v1/embeddings -d '{\"input\": \"Hello!\"}'";
    if (!model->template)
        return "/v1/completions -d '{\"prompt\": \"The capital of France is\"}'";
    return "/v1/chat/completions -d "
           "'{\"messages\": [{\"role\": \"user\", \"content\": \"Hello!\"}], \"max_tokens\": 64}'";
}

static void announce(const struct daemon *daemon)
{
    static const char key_header[] = " -H \"Authorization: Bearer $OPENAI_API_KEY\"";

    const struct service *service = &daemon->service;
    const struct served_model *model = service->model;
    log_info("%s", reuse_scope_describe_policy(service->config));
    log_info("serving %s with a context of %u tokens, fingerprint %s",
             served_name(service->config, 0), model->max_context,
             served_model_fingerprint(model, service->weights).text);
    if (service->admin && !service->on_loopback && api_keys_count(service->keys) == 0)
        log_warning("without keys, anybody who reaches this port can stop the model or replace it");
    if (model->vectors)
        log_info("ready: try");
    else
        log_info("ready: open %s/ in a browser, or try", daemon->ports.url);
    log_info("  curl %s%s%s", daemon->ports.url, example_request(model),
             api_keys_count(service->keys) > 0 ? key_header : "");
}

static void begin_drain(struct daemon *daemon, double seconds)
{
    daemon->service.phase = SERVICE_DRAINING;
    daemon->drain_deadline = clock_now() + seconds;
    loader_cancel(&daemon->loader);
    notifier_stopping(&daemon->notifier);
}

static void give_up(struct daemon *daemon, const struct error *failure)
{
    daemon->failure = *failure;
    begin_drain(daemon, 0);
}

static bool has_open_calls(const struct service *service)
{
    const struct call *call;
    LIST_FOREACH (call, &service->calls, link) {
        if (call->exchange && !call->quiet)
            return true;
    }
    return false;
}

static void continue_drain(struct daemon *daemon)
{
    bool overdue = clock_now() >= daemon->drain_deadline;
    if (!has_open_calls(&daemon->service) || (overdue && daemon->cut_off)) {
        uv_timer_stop(&daemon->tick);
        uv_stop(&daemon->loop);
    } else if (overdue) {
        struct call *call;
        LIST_FOREACH (call, &daemon->service.calls, link)
            call_refuse(call, ERROR_UNAVAILABLE, "the server shut down before the reply was done");
        daemon->cut_off = true;
        daemon->drain_deadline = clock_now() + FAREWELL_SECONDS;
    }
}

static void continue_loading(struct daemon *daemon)
{
    if (loader_finish(&daemon->loader)) {
        daemon->service.phase = SERVICE_SERVING;
        announce(daemon);
        notifier_ready(&daemon->notifier);
    } else if (daemon->loader.failure.code != ERROR_NONE) {
        give_up(daemon, &daemon->loader.failure);
    }
}

/* Returns true if it stopped for lack of time. */
static bool take_events(struct engine *engine, double seconds)
{
    double deadline = clock_now() + seconds;
    for (struct event event; engine_next_event(engine, &event);) {
        generation_take_event(&event);
        if (clock_now() >= deadline)
            return true;
    }
    return false;
}

static void follow_engine(struct daemon *daemon)
{
    struct service *service = &daemon->service;
    struct engine_health health = {.state = ENGINE_STARTING, .status = "fetching the model"};
    if (service->engine)
        engine_read_health(service->engine, &health);
    notifier_status(&daemon->notifier, health.status);
    if (health.state != ENGINE_STALLED && health.state != ENGINE_FAILED)
        notifier_progress(&daemon->notifier);
    if (health.state == ENGINE_FAILED && service->phase != SERVICE_DRAINING) {
        take_events(service->engine, INFINITY); /* They tell each request why. */
        give_up(daemon, &health.failure);
    }
}

static void on_tick(uv_timer_t *tick)
{
    struct daemon *daemon = tick->loop->data;
    follow_engine(daemon);
    if (daemon->service.phase == SERVICE_DRAINING)
        continue_drain(daemon);
    else
        memory_trimmer_tick(&daemon->trimmer, &daemon->loop, daemon->service.last_call_at);
}

static void on_wake(uv_async_t *wake)
{
    struct daemon *daemon = wake->loop->data;
    if (daemon->service.engine && take_events(daemon->service.engine, TURN_SECONDS))
        uv_async_send(wake);
    admin_follow_engine(daemon->service.admin);
    if (daemon->service.phase == SERVICE_LOADING)
        continue_loading(daemon);
}

static void reload_keys(struct service *service)
{
    struct error err;
    struct api_keys *keys = api_keys_load(service->config, &err);
    if (!keys) {
        log_error("keeping the old API keys: %s", err.message);
        return;
    }
    api_keys_free(service->keys);
    service->keys = keys;
    log_info("reloaded the API keys: there are %zu", api_keys_count(keys));
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct daemon *daemon = handle->loop->data;
    if (number == SIGHUP) {
        reload_keys(&daemon->service);
        return;
    }
    if (daemon->signalled) {
        log_warning("stopping at once");
        log_queue_flush();
        _exit(128 + number); /* The workers die with this process. */
    }
    daemon->signalled = true;
    if (daemon->service.phase == SERVICE_DRAINING)
        return;
    double seconds = daemon->service.config->shutdown_timeout;
    log_info("stopping: open requests have %g s to finish; a second signal ends them now", seconds);
    begin_drain(daemon, seconds);
}

static bool start_handles(struct daemon *daemon, struct error *err)
{
    uv_loop_t *loop = &daemon->loop;
    uv_timer_init(loop, &daemon->tick);
    int status = uv_async_init(loop, &daemon->wake, on_wake);
    for (size_t i = 0; status == 0 && i < COUNT_OF(handled_signals); i++) {
        status = uv_signal_init(loop, &daemon->signals[i]);
        if (status == 0)
            status = uv_signal_start(&daemon->signals[i], on_signal, handled_signals[i]);
    }
    if (status != 0)
        return error_set(err, ERROR_SYSTEM, "cannot set up the loop: %s", uv_strerror(status));
    uv_timer_start(&daemon->tick, on_tick, 0, TICK_MILLISECONDS);
    return true;
}

static bool open_access(struct service *service, struct error *err)
{
    service->keys = api_keys_load(service->config, err);
    if (!service->keys || !service->config->enable_admin_routes)
        return service->keys != NULL;
    service->admin = admin_new(service, err);
    return service->admin != NULL;
}

static void stop_awaiting_handle(uv_handle_t *handle, void *context)
{
    (void)context;
    uv_unref(handle);
}

static void close_handle(uv_handle_t *handle, void *context)
{
    (void)context;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void tear_down(struct daemon *daemon)
{
    struct service *service = &daemon->service;
    ports_close(&daemon->ports);
    /* Helper threads may still be using the model, so the loop runs until they are done. */
    uv_walk(&daemon->loop, stop_awaiting_handle, NULL);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);

    engine_free(MOVE(service->engine));
    admin_free(MOVE(service->admin));
    generation_forget_all(service);
    uv_walk(&daemon->loop, close_handle, NULL);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    uv_loop_close(&daemon->loop);

    served_model_free(service->model);
    tenant_list_release(&service->tenants);
    api_keys_free(service->keys);
    notifier_close(&daemon->notifier);
}

bool serve_run(const struct config *config, struct error *err)
{
    (void)signal(SIGPIPE, SIG_IGN);

    struct daemon daemon = {.service.config = config};
    memory_trimmer_init(&daemon.trimmer);
    if (!log_queue_start(err))
        return false;
    int status = uv_loop_init(&daemon.loop);
    if (status != 0)
        return error_set(err, ERROR_SYSTEM, "cannot make a loop: %s", uv_strerror(status));
    daemon.loop.data = &daemon;
    notifier_open(&daemon.notifier);
    turn_line_init(&daemon.service.turns, &daemon.loop);
    job_pool_init(&daemon.service.jobs, &daemon.loop);

    if (open_access(&daemon.service, &daemon.failure) && start_handles(&daemon, &daemon.failure) &&
        ports_open(&daemon.ports, &daemon.loop, &daemon.service, &daemon.failure)) {
        loader_start(&daemon.loader, &daemon.service, &daemon.wake);
        uv_run(&daemon.loop, UV_RUN_DEFAULT);
    }
    tear_down(&daemon);
    *err = daemon.failure;
    return err->code == ERROR_NONE;
}

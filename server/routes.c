#include "server/routes.h"

#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "clients/web.h"
#include "server/generation.h"
#include "server/metrics/exposition.h"

static void reply_with_text(struct call *call, const char *json)
{
    SCOPED_BUFFER body = {0};
    buffer_append_string(&body, json);
    call_reply_json(call, &body);
}

static void handle_health(struct call *call)
{
    const struct service *service = call->service;
    struct engine_health health = {.state = ENGINE_STARTING};
    if (service->phase == SERVICE_SERVING)
        engine_read_health(service->engine, &health);

    /* Anyone may ask, so the answer gives no details. */
    static const char *const troubles[] = {
        [ENGINE_STARTING] = "the model is loading",
        [ENGINE_RESTARTING] = "the workers are restarting",
        [ENGINE_STALLED] = "the engine has stalled",
        [ENGINE_FAILED] = "the engine has failed",
    };
    if (service->phase == SERVICE_DRAINING)
        call_refuse(call, ERROR_UNAVAILABLE, "the server is shutting down");
    else if (health.state != ENGINE_READY)
        call_refuse(call, ERROR_UNAVAILABLE, troubles[health.state]);
    else
        reply_with_text(call, "{\"status\":\"ready\"}");
}

static void handle_live(struct call *call)
{
    reply_with_text(call, "{\"status\":\"live\"}");
}

static void handle_version(struct call *call)
{
    reply_with_text(call, "{\"version\":\"" BULKHEAD_VERSION "\"}");
}

static void handle_metrics(struct call *call)
{
    SCOPED_BUFFER body = {0};
    exposition_write(call->service, &body);
    call_reply(call, 200, EXPOSITION_CONTENT_TYPE, &body);
}

static void handle_web_file(struct call *call)
{
    const struct web_file *file = web_file_find(call->path.data);
    SCOPED_BUFFER body = {0};
    buffer_append(&body, file->bytes, file->length);
    http_add_header(call->exchange, "Content-Security-Policy", WEB_CONTENT_SECURITY_POLICY);
    http_add_header(call->exchange, "X-Content-Type-Options", "nosniff");
    http_add_header(call->exchange, "Cache-Control", "no-cache");
    call_reply(call, 200, file->content_type, &body);
}

static const struct route routes[] = {
    {"POST", "/v1/completions", .read = completion_request_read},
    {"POST", "/v1/chat/completions", .read = chat_request_read},
    {"POST", "/tokenize", .lookup = lookup_tokenize},
    {"POST", "/detokenize", .lookup = lookup_detokenize},
    {"GET", "/tokenizer_info", .lookup = lookup_tokenizer_info},
    {"GET", "/v1/models", .lookup = lookup_models},
    {"GET", "/v1/models/", .lookup = lookup_model},
    {"GET", "/version", .handle = handle_version, .access = ACCESS_KEY},
    {"GET", "/metrics", .handle = handle_metrics, .access = ACCESS_KEY, .monitors = true},
    {"GET", "/health", .handle = handle_health, .access = ACCESS_PUBLIC, .monitors = true},
    {"GET", "/live", .handle = handle_live, .access = ACCESS_PUBLIC, .monitors = true},
};

static const struct route web_route = {"GET", "/", .handle = handle_web_file,
                                       .access = ACCESS_PUBLIC};

const struct route *route_find(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        size_t length = strlen(routes[i].path);
        if (strncmp(path, routes[i].path, length) == 0 &&
            (path[length] == '\0' || path[length - 1] == '/'))
            return &routes[i];
    }
    return web_file_find(path) ? &web_route : NULL;
}

struct lookup_job {
    struct job job;
    struct call *call;
    struct buffer reply;
    struct api_error failure;
};

static void run_lookup(struct job *job)
{
    struct lookup_job *task = (struct lookup_job *)job;
    const struct call *call = task->call;
    struct lookup lookup = {call->service->model, call->path.data + strlen(call->route->path),
                            &call->body};
    call->route->lookup(&lookup, &task->reply, &task->failure);
}

static void finish_lookup(struct job *job)
{
    struct lookup_job *task = (struct lookup_job *)job;
    call_release_body(task->call);
    if (api_error_is_set(&task->failure))
        call_fail(task->call, &task->failure);
    else
        call_reply_json(task->call, &task->reply);
    call_end_task(task->call);
    buffer_release(&task->reply);
    free(task);
}

static void abandon_lookup(void *task)
{
    ((struct job *)task)->cancelled = true;
}

static void start_lookup(struct call *call)
{
    struct lookup_job *task = calloc(1, sizeof *task);
    if (!task) {
        call_refuse(call, ERROR_MEMORY, "out of memory");
        return;
    }
    task->job = (struct job){.work = run_lookup, .finish = finish_lookup};
    task->call = call;
    call->task = task;
    call->abandon = abandon_lookup;
    job_pool_add(&call->service->jobs, call->tenant, &task->job);
}

void route_run(struct call *call)
{
    const struct route *route = call->route;
    if (route->read)
        generation_start(call, route->read);
    else if (route->lookup)
        start_lookup(call);
    else
        route->handle(call);
}

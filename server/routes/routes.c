#include "server/routes/routes.h"

#include <string.h>

#include "base/arithmetic.h"
#include "clients/web.h"
#include "server/admin/admin.h"
#include "server/admin/reads.h"
#include "server/admin/requests.h"
#include "server/calls/call_job.h"
#include "server/calls/generation.h"
#include "server/formats/chat.h"
#include "server/formats/completions.h"
#include "server/formats/messages/messages.h"
#include "server/formats/openai_error.h"
#include "server/formats/responses/responses.h"
#include "server/formats/tokens.h"
#include "server/formats/vectors/embeddings.h"
#include "server/formats/vectors/rerank.h"
#include "server/routes/status.h"

static void handle_web_file(struct call *call)
{
    const struct web_file *file = web_file_find(call->path.data);
    SCOPED_ROPE body = {0};
    buffer_append(&body.bytes, file->bytes, file->length);
    http_add_header(call->exchange, "Content-Security-Policy", WEB_CONTENT_SECURITY_POLICY);
    http_add_header(call->exchange, "X-Content-Type-Options", "nosniff");
    http_add_header(call->exchange, "Cache-Control", "no-cache");
    call_reply(call, 200, file->content_type, &body);
}

static const struct route routes[] = {
    {"POST", "/v1/completions", .format = &completions_format},
    {"POST", "/v1/chat/completions", .format = &chat_format},
    {"POST", "/v1/responses", .format = &responses_format},
    {"POST", "/v1/messages", .format = &messages_format},
    {"POST", "/v1/messages/count_tokens", .format = &messages_format,
     .lookup = messages_count_tokens},
    {"POST", "/inference/v1/generate", .format = &tokens_format},
    {"POST", "/v1/embeddings", .format = &embeddings_format},
    {"POST", "/v1/rerank", .format = &rerank_format},
    {"POST", "/v2/rerank", .format = &rerank_format},
    {"POST", "/rerank", .format = &rerank_format},
    {"POST", "/v1/score", .format = &score_format},
    {"POST", "/score", .format = &score_format},
    {"POST", "/tokenize", .lookup = lookup_tokenize},
    {"POST", "/detokenize", .lookup = lookup_detokenize},
    {"GET", "/tokenizer_info", .lookup = lookup_tokenizer_info},
    {"GET", "/v1/models", .lookup = lookup_models},
    {"GET", "/v1/models/", .lookup = lookup_model},
    {"GET", "/version", .handle = status_version, .access = ACCESS_KEY},
    {"GET", "/metrics", .handle = status_metrics, .access = ACCESS_KEY, .monitors = true},
    {"GET", "/health", .handle = status_health, .access = ACCESS_PUBLIC, .monitors = true},
    {"GET", "/live", .handle = status_live, .access = ACCESS_PUBLIC, .monitors = true},
};

static const struct route admin_routes[] = {
    {"POST", "/pause", .handle = admin_pause, .access = ACCESS_ADMIN},
    {"POST", "/resume", .handle = admin_resume, .access = ACCESS_ADMIN},
    {"POST", "/abort_requests", .handle = admin_abort_requests, .access = ACCESS_ADMIN},
    {"POST", "/sleep", .handle = admin_sleep, .access = ACCESS_ADMIN},
    {"POST", "/wake_up", .handle = admin_wake_up, .access = ACCESS_ADMIN},
    {"POST", "/reset_prefix_cache", .handle = admin_reset_prefix_cache, .access = ACCESS_ADMIN},
    {"POST", "/update_weights", .handle = admin_update_weights, .access = ACCESS_ADMIN},
    {"POST", "/collective_rpc", .handle = admin_collective_rpc, .access = ACCESS_ADMIN},
    {"POST", "/v1/load_lora_adapter", .handle = admin_load_adapter, .access = ACCESS_ADMIN},
    {"POST", "/v1/unload_lora_adapter", .handle = admin_unload_adapter, .access = ACCESS_ADMIN},
    {"POST", "/load_lora_adapter", .handle = admin_load_adapter_in_place, .access = ACCESS_ADMIN},
    {"GET", "/is_paused", .handle = admin_is_paused, .access = ACCESS_ADMIN},
    {"GET", "/is_sleeping", .handle = admin_is_sleeping, .access = ACCESS_ADMIN},
    {"GET", "/weight_info", .handle = admin_weight_info, .access = ACCESS_ADMIN},
    {"GET", "/get_world_size", .handle = admin_get_world_size, .access = ACCESS_ADMIN},
    {"GET", "/server_info", .handle = admin_server_info, .access = ACCESS_ADMIN},
};

static const struct route web_route = {"GET", "/", .handle = handle_web_file,
                                       .access = ACCESS_PUBLIC};

const struct route *route_find(const struct service *service, const char *path)
{
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        size_t length = strlen(routes[i].path);
        if (strncmp(path, routes[i].path, length) == 0 &&
            (path[length] == '\0' || path[length - 1] == '/'))
            return &routes[i];
    }
    for (size_t i = 0; service->admin && i < COUNT_OF(admin_routes); i++) {
        if (strcmp(path, admin_routes[i].path) == 0)
            return &admin_routes[i];
    }
    return web_file_find(path) ? &web_route : NULL;
}

const struct wire_format *route_format(const struct route *route)
{
    return route && route->format ? route->format : &openai_error_format;
}

static void look_up(struct job *work)
{
    struct call_job *job = (struct call_job *)work;
    const struct call *call = job->call;
    const char *rest_of_path = call->path.data + strlen(call->route->path);
    struct lookup lookup = {call->service->model, rest_of_path, &call->body};
    call->route->lookup(&lookup, &job->reply.bytes, &job->failure);
}

void route_run(struct call *call)
{
    const struct route *route = call->route;
    if (route->lookup)
        call_job_start(call, &(struct call_job){.job.work = look_up}, sizeof(struct call_job));
    else if (route->handle)
        route->handle(call);
    else if (admin_refusal(call->service->admin))
        call_refuse(call, ERROR_UNAVAILABLE, admin_refusal(call->service->admin));
    else
        generation_start(call);
}

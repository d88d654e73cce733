#include "server/routes/gate.h"

#include <string.h>
#include <strings.h>

#include "base/arithmetic.h"
#include "server/access/origin.h"
#include "server/routes/routes.h"

/* Each check returns false once it has answered the call. */

static void answer_preflight(struct call *call)
{
    const char *headers = http_header(call->exchange, "Access-Control-Request-Headers");
    http_add_header(call->exchange, "Access-Control-Allow-Methods", "GET, POST");
    http_add_header(call->exchange, "Access-Control-Allow-Headers", headers ? headers : "");
    http_add_header(call->exchange, "Access-Control-Max-Age", "600");
    call_reply(call, 204, "", &(struct rope){0});
}

static bool check_origin(struct call *call)
{
    const struct service *service = call->service;
    const char *origin = http_header(call->exchange, "Origin");
    if (!origin)
        return true;
    if (origin_is_listed(&service->config->allowed_origins, origin)) {
        http_add_header(call->exchange, "Access-Control-Allow-Origin", origin);
        http_add_header(call->exchange, "Access-Control-Expose-Headers",
                        "X-Request-Id, Retry-After, " IGNORED_FIELDS_HEADER);
        http_add_header(call->exchange, "Vary", "Origin");
        if (strcmp(http_method(call->exchange), "OPTIONS") != 0)
            return true;
        answer_preflight(call);
        return false;
    }

    /* Any site can point its own name at 127.0.0.1, where nothing else would stop it. */
    bool trusts_names = !service->on_loopback || api_keys_count(service->keys) > 0;
    if (origin_is_own(origin, http_header(call->exchange, "Host")) &&
        (trusts_names || origin_is_literal(origin)))
        return true;
    call_refuse(call, ERROR_FORBIDDEN,
                "pages from this origin may not call the server (--allowed-origins)");
    return false;
}

static const char *bearer_token(const struct call *call)
{
    static const char scheme[] = "Bearer ";
    const char *text = http_header(call->exchange, "Authorization");
    if (!text || strncasecmp(text, scheme, strlen(scheme)) != 0)
        return NULL;
    text += strlen(scheme);
    return text + strspn(text, " ");
}

/* Anthropic's clients send both headers if both of their variables are set, one of them perhaps
 * for another service. */
static const struct api_key *find_key(const struct call *call)
{
    const char *other = call->format->key_header;
    const char *texts[] = {bearer_token(call), other ? http_header(call->exchange, other) : NULL};
    const struct api_key *key = NULL;
    for (size_t i = 0; i < COUNT_OF(texts) && !key; i++) {
        if (texts[i])
            key = api_keys_find(call->service->keys, texts[i], strlen(texts[i]));
    }
    return key;
}

static void refuse_key(struct call *call)
{
    const char *other = call->format->key_header;
    struct api_error failure = {0};
    api_error_write(&failure, ERROR_UNAUTHORIZED, NULL,
                    "the API key is missing or wrong; send it as Authorization: Bearer KEY%s%s",
                    other ? ", or in " : "", other ? other : "");
    call_fail(call, &failure);
}

/* A path without a route needs a key like any other, so a stranger learns nothing. */
static bool check_key(struct call *call)
{
    struct service *service = call->service;
    if (call->route && call->route->access == ACCESS_PUBLIC)
        return true;
    const char *name = "";
    if (api_keys_count(service->keys) > 0) {
        const struct api_key *key = find_key(call);
        if (!key) {
            refuse_key(call);
            return false;
        }
        if (call->route && call->route->access == ACCESS_ADMIN && !key->is_admin) {
            call_refuse(call, ERROR_FORBIDDEN,
                        "this key is not an administrator's (--admin-key-names)");
            return false;
        }
        name = key->name;
        call->key = key->digest;
    }
    call->tenant = tenant_list_find(&service->tenants, name);
    if (!call->tenant)
        call_refuse(call, ERROR_MEMORY, "out of memory");
    return call->tenant != NULL;
}

static bool takes_method(const struct route *route, const char *method)
{
    bool is_head = strcmp(method, "HEAD") == 0;
    return strcmp(route->method, is_head ? "GET" : method) == 0;
}

static bool check_route(struct call *call)
{
    struct api_error failure = {0};
    if (!call->route) {
        api_error_write(&failure, ERROR_NOT_FOUND, NULL, "there is no route %.128s",
                        call->path.data);
    } else if (!takes_method(call->route, http_method(call->exchange))) {
        api_error_write(&failure, ERROR_INVALID, NULL, "%s takes %s", call->route->path,
                        call->route->method);
        failure.status = 405;
        http_add_header(call->exchange, "Allow", call->route->method);
    } else {
        call->quiet = call->route->monitors;
        return true;
    }
    call_fail(call, &failure);
    return false;
}

static bool check_capacity(struct call *call)
{
    const struct service *service = call->service;
    struct api_error failure = {0};
    if (!call->route->monitors &&
        http_connection_count(call->exchange) > service->max_connections) {
        api_error_write(&failure, ERROR_UNAVAILABLE, NULL,
                        "more than %u connections are open (--max-connections)",
                        service->max_connections);
        http_add_header(call->exchange, "Connection", "close");
    } else if (route_needs_model(call->route) && service->phase != SERVICE_SERVING) {
        api_error_write(&failure, ERROR_UNAVAILABLE, NULL, "%s",
                        service->phase == SERVICE_LOADING ? "the model is loading"
                                                          : "the server is shutting down");
    } else if (call_check_body_size(call, http_declared_length(call->exchange), &failure)) {
        return true;
    }
    call_fail(call, &failure);
    return false;
}

static void *start_api_call(struct http_exchange *exchange, void *service)
{
    struct call *call = call_new(service, exchange);
    if (!call)
        return NULL;
    call->route = route_find(service, call->path.data);
    call->format = route_format(call->route);
    if (check_origin(call) && check_key(call) && check_route(call))
        check_capacity(call);
    return call;
}

static void *start_metrics_call(struct http_exchange *exchange, void *service)
{
    struct call *call = call_new(service, exchange);
    if (!call)
        return NULL;
    const struct route *route = route_find(service, call->path.data);
    call->route = route && route->monitors ? route : NULL;
    call->format = route_format(call->route);
    if (check_origin(call))
        check_route(call);
    return call;
}

static void on_body(void *owner, const char *bytes, size_t length)
{
    struct call *call = owner;
    if (route_needs_model(call->route))
        call_receive(call, bytes, length);
}

static void on_request(void *owner)
{
    route_run(owner);
}

static void on_end(void *owner, bool delivered)
{
    call_end_exchange(owner, delivered);
}

const struct http_handler api_gate = {start_api_call, on_body, on_request, on_end};
const struct http_handler metrics_gate = {start_metrics_call, on_body, on_request, on_end};

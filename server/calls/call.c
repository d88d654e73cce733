#include "server/calls/call.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/log.h"
#include "server/calls/call_log.h"

enum {
    MAX_PATH_BYTES = 1024,
    SMALL_REPLY_BYTES = 1 << 20,
    STATUS_CLIENT_LEFT = 499, /* As nginx logs it. */
};

static bool draw_id(struct call *call)
{
    uint64_t random[2];
    if (uv_random(NULL, NULL, random, sizeof random, 0, NULL) != 0)
        return false;
    (void)snprintf(call->id, sizeof call->id, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    return true;
}

static void free_call(struct call *call)
{
    buffer_release(&call->method);
    buffer_release(&call->path);
    buffer_release(&call->client_id);
    free(call);
}

struct call *call_new(struct service *service, struct http_exchange *exchange)
{
    struct call *call = calloc(1, sizeof *call);
    if (!call)
        return NULL;
    const char *client_id = http_header(exchange, "X-Request-Id");
    const char *path = http_path(exchange);
    http_append_printable(&call->method, http_method(exchange), MAX_LOGGED_BYTES);
    http_append_printable(&call->client_id, client_id ? client_id : "", MAX_LOGGED_BYTES);
    buffer_append(&call->path, path, strnlen(path, MAX_PATH_BYTES));
    if (call->path.failed || call->client_id.failed || !draw_id(call)) {
        free_call(call);
        return NULL;
    }
    call->service = service;
    call->exchange = exchange;
    call->started_at = clock_now();
    LIST_INSERT_HEAD(&service->calls, call, link);
    http_add_header(exchange, "X-Request-Id", call_request_id(call));
    return call;
}

static void log_call(const struct call *call, unsigned status)
{
    call_log(&(struct call_summary){
        .method = buffer_string(&call->method),
        .path = buffer_string(&call->path),
        .id = call_request_id(call),
        .key_name = call->tenant && tenant_has_key(call->tenant) ? call->tenant->name : NULL,
        .status = status,
        .seconds = clock_now() - call->started_at,
        .usage = call->usage,
        .quiet = call->quiet,
    });
}

static void close_if_over(struct call *call)
{
    if (call->exchange || call->task)
        return;
    struct service *service = call->service;
    unsigned status = call->delivered ? call->status : STATUS_CLIENT_LEFT;
    if (!call->quiet) {
        request_metrics_count_reply(&service->metrics, status);
        service->last_call_at = clock_now();
    }
    if (!service->config->disable_log_requests)
        log_call(call, status);
    call_release_body(call);
    service->reply_bytes -= call->reply_bytes;
    LIST_REMOVE(call, link);
    free_call(call);
}

void call_end_exchange(struct call *call, bool delivered)
{
    call->exchange = NULL;
    call->delivered = delivered;
    if (call->task)
        call->abandon(call->task);
    close_if_over(call);
}

void call_end_task(struct call *call)
{
    call->task = NULL;
    close_if_over(call);
}

bool call_check_body_size(const struct call *call, uint64_t length, struct api_error *failure)
{
    const struct config *config = call->service->config;
    uint64_t limit = MIN(config->max_body_bytes, config->max_queued_bytes);
    if (length > limit)
        return api_error_set(
            failure, ERROR_TOO_LARGE, NULL, "the body is larger than %" PRIu64 " bytes (%s)", limit,
            limit == config->max_body_bytes ? "--max-body-bytes" : "--max-queued-bytes");
    return true;
}

/* Among several tenants, each may hold only as much as remains free, so room is always left. */
static bool check_room(const struct call *call, size_t length, struct api_error *failure)
{
    const struct service *service = call->service;
    uint64_t limit = service->config->max_queued_bytes;
    uint64_t total = service->body_bytes + length;
    uint64_t held_by_other_calls = call->tenant->body_bytes - call->body.length;
    bool has_rivals = api_keys_count(service->keys) > 1;
    if (total > limit || (has_rivals && held_by_other_calls > limit - total))
        return api_error_set(failure, ERROR_UNAVAILABLE, NULL,
                             "waiting requests hold too much of the %" PRIu64
                             " bytes set aside for them (--max-queued-bytes)",
                             limit);
    return true;
}

void call_receive(struct call *call, const char *bytes, size_t length)
{
    struct api_error failure = {0};
    if (call_check_body_size(call, call->body.length + length, &failure) &&
        check_room(call, length, &failure)) {
        buffer_append(&call->body, bytes, length);
        if (buffer_check(&call->body, &failure.error)) {
            call->tenant->body_bytes += length;
            call->service->body_bytes += length;
            return;
        }
    }
    call_release_body(call);
    call_fail(call, &failure);
}

void call_release_body(struct call *call)
{
    if (call->body.length > 0) {
        call->tenant->body_bytes -= call->body.length;
        call->service->body_bytes -= call->body.length;
    }
    buffer_release(&call->body);
}

/* A small request can ask for a huge reply and never read it. Only large replies pay for that. */
bool call_hold_reply(struct call *call, size_t length, struct api_error *failure)
{
    struct service *service = call->service;
    uint64_t limit = service->config->max_queued_bytes;
    uint64_t held_by_other_calls = service->reply_bytes - call->reply_bytes;
    if (length > SMALL_REPLY_BYTES && held_by_other_calls > limit)
        return api_error_set(failure, ERROR_UNAVAILABLE, NULL,
                             "unsent replies hold more than the %" PRIu64
                             " bytes set aside for them (--max-queued-bytes)",
                             limit);
    call->reply_bytes = length;
    service->reply_bytes = held_by_other_calls + length;
    return true;
}

bool call_name_ignored_fields(struct call *call, const bool ignores[IGNORED_FIELD_COUNT],
                              struct error *err)
{
    SCOPED_BUFFER names = {0};
    for (enum ignored_field field = 0; field < IGNORED_FIELD_COUNT; field++) {
        const struct ignored_field_rule *rule = &ignored_field_rules[field];
        if (!ignores[field])
            continue;
        buffer_printf(&names, "%s%s", names.length > 0 ? ", " : "", rule->name);
        if (!call->service->has_warned_of[field])
            log_warning("a request's %s is ignored: %s. From now on only the header %s says so",
                        rule->name, rule->reason, IGNORED_FIELDS_HEADER);
        call->service->has_warned_of[field] = true;
    }
    if (!buffer_check(&names, err))
        return false;
    http_add_header(call->exchange, IGNORED_FIELDS_HEADER, buffer_string(&names));
    return true;
}

void call_reply(struct call *call, unsigned status, const char *content_type, struct rope *body)
{
    if (!call_awaits_reply(call))
        return;
    if (status == 401)
        http_add_header(call->exchange, "WWW-Authenticate", "Bearer");
    if (status == 503)
        http_add_header(call->exchange, "Retry-After", "1");
    if (call->service->phase == SERVICE_DRAINING)
        http_add_header(call->exchange, "Connection", "close");
    call->status = status;
    http_reply(call->exchange, status, content_type, body);
}

void call_reply_json(struct call *call, struct rope *body)
{
    struct api_error failure = {0};
    if (!call_awaits_reply(call))
        return;
    if (buffer_check(&body->bytes, &failure.error) &&
        call_hold_reply(call, rope_held_bytes(body), &failure))
        call_reply(call, 200, "application/json", body);
    else
        call_fail(call, &failure);
}

void call_reply_printf(struct call *call, const char *format, ...)
{
    SCOPED_ROPE body = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&body.bytes, format, arguments);
    va_end(arguments);
    call_reply_json(call, &body);
}

void call_begin_stream(struct call *call, struct reply *stream, const struct buffer *opening)
{
    call->status = 200;
    call->stream = stream;
    http_add_header(call->exchange, "Cache-Control", "no-cache");
    http_add_header(call->exchange, "X-Accel-Buffering", "no");
    http_stream_begin(call->exchange, call->format->stream_type, call->format->heartbeat);
    buffer_append(&http_stream_output(call->exchange)->bytes, opening->data, opening->length);
    http_stream_flush(call->exchange);
}

void call_end_stream(struct call *call)
{
    call->stream = NULL;
    http_stream_end(call->exchange);
}

void call_fail(struct call *call, const struct api_error *failure)
{
    if (!call_awaits_reply(call))
        return;
    unsigned status = api_error_status(failure);
    if (status == 500)
        log_error("request %s failed: %s", call->id, failure->error.message);
    if (call->stream) {
        call->format->fail(failure, call->stream, &http_stream_output(call->exchange)->bytes);
        call->status = status;
        call_end_stream(call);
    } else {
        SCOPED_ROPE body = {0};
        call->format->fail(failure, NULL, &body.bytes);
        call_reply(call, status, "application/json", &body);
    }
    if (call->task)
        call->abandon(call->task);
}

void call_refuse(struct call *call, enum error_code code, const char *message)
{
    struct api_error failure = {0};
    api_error_write(&failure, code, NULL, "%s", message);
    call_fail(call, &failure);
}

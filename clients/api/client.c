#include "clients/api/client.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <sys/queue.h>

#include "base/environment.h"
#include "clients/api/poller.h"
#include "clients/api/reply.h"

enum {
    CONNECT_TIMEOUT_SECONDS = 30,
};

struct call {
    LIST_ENTRY(call) link;
    CURL *transfer;
    char *request;
    const struct call_handlers *handlers;
    void *context;

    long status; /* 0 until the body begins. */
    bool is_stream;
    struct event_stream stream;
    struct buffer body; /* Unless it is a stream. */
    struct error failure;
};

struct client {
    struct poller *poller;
    struct buffer base_url; /* Ends in /v1. */
    struct buffer model;
    struct curl_slist *headers;
    double timeout;
    LIST_HEAD(, call) calls;
    size_t call_count;
};

static void call_free(struct call *call)
{
    if (!call)
        return;
    curl_easy_cleanup(call->transfer);
    event_stream_release(&call->stream);
    buffer_release(&call->body);
    free(call->request);
    free(call);
}
DEFINE_SCOPED(call)

static bool deliver(void *context, const char *data, size_t length, struct error *err)
{
    const struct call *call = context;
    if (strcmp(data, "[DONE]") == 0)
        return true;
    return reply_check(data, length, err) &&
           call->handlers->event(call->context, data, length, err);
}

static void read_headers(struct call *call)
{
    const char *type = NULL;
    curl_easy_getinfo(call->transfer, CURLINFO_RESPONSE_CODE, &call->status);
    curl_easy_getinfo(call->transfer, CURLINFO_CONTENT_TYPE, &type);
    call->is_stream = call->status == 200 && type && strcasestr(type, "text/event-stream");
}

static bool read_body(struct call *call, const char *bytes, size_t length, struct error *err)
{
    if (call->is_stream)
        return event_stream_feed(&call->stream, bytes, length, deliver, call, err);
    if (call->body.length + length > MAX_EVENT_BYTES)
        return error_set(err, ERROR_TOO_LARGE, "a reply is over %d bytes", MAX_EVENT_BYTES);
    buffer_append(&call->body, bytes, length);
    return buffer_check(&call->body, err);
}

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
    struct call *call = context;
    if (call->status == 0)
        read_headers(call);
    return read_body(call, bytes, size * count, &call->failure) ? size * count : 0;
}

static bool report_status(const struct call *call, struct error *err)
{
    const char *body = buffer_string(&call->body);
    reply_explain_refusal(body, call->body.length, err);
    if (call->status == 400 || call->status == 413 || call->status == 422)
        err->code = ERROR_UNSUPPORTED;
    else if (call->status != 500)
        err->code = ERROR_UNAVAILABLE;
    return error_prefix(err, "the server answers %ld%s", call->status,
                        call->status == 401 ? " (give --api-key or set OPENAI_API_KEY)" : "");
}

static bool conclude(const struct client *client, struct call *call, CURLcode result)
{
    struct error *err = &call->failure;
    if (err->code != ERROR_NONE)
        return false;
    if (result != CURLE_OK)
        return error_set(err, ERROR_UNAVAILABLE, "%s: %s", client->base_url.data,
                         curl_easy_strerror(result));
    read_headers(call);
    if (call->status != 200)
        return report_status(call, err);
    if (call->is_stream) /* The last event may lack its blank line. */
        return read_body(call, "\n\n", 2, err);
    return deliver(call, buffer_string(&call->body), call->body.length, err);
}

static void remove_call(struct client *client, struct call *call)
{
    curl_multi_remove_handle(poller_multi(client->poller), call->transfer);
    LIST_REMOVE(call, link);
    client->call_count--;
    call_free(call);
}

static bool set_up_transfer(const struct client *client, struct call *call, const char *route)
{
    SCOPED_BUFFER url = {0}; /* libcurl resolves the dots of a route such as "/../metrics". */
    buffer_printf(&url, "%s%s", client->base_url.data, route);
    CURL *transfer = call->transfer = curl_easy_init();
    if (!transfer || url.failed)
        return false;
    curl_easy_setopt(transfer, CURLOPT_PRIVATE, call);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, call);
    curl_easy_setopt(transfer, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(transfer, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_SECONDS);
    curl_easy_setopt(transfer, CURLOPT_TIMEOUT_MS, (long)(client->timeout * 1000));
    if (call->request)
        curl_easy_setopt(transfer, CURLOPT_POSTFIELDS, call->request);

    const char *certificates = environment_certificates();
    return (!certificates ||
            curl_easy_setopt(transfer, CURLOPT_CAINFO, certificates) == CURLE_OK) &&
           curl_easy_setopt(transfer, CURLOPT_PROTOCOLS_STR, "http,https") == CURLE_OK &&
           curl_easy_setopt(transfer, CURLOPT_URL, url.data) == CURLE_OK;
}

bool client_start(struct client *client, const char *route, const json_t *body,
                  const struct call_handlers *handlers, void *context, struct error *err)
{
    SCOPED(call) *call = calloc(1, sizeof *call);
    if (!call)
        return error_out_of_memory(err);
    call->handlers = handlers;
    call->context = context;
    call->request = body ? json_dumps(body, JSON_COMPACT) : NULL;
    if ((body && !call->request) || !set_up_transfer(client, call, route) ||
        curl_multi_add_handle(poller_multi(client->poller), call->transfer) != CURLM_OK)
        return error_out_of_memory(err);

    struct call *added = MOVE(call);
    LIST_INSERT_HEAD(&client->calls, added, link);
    client->call_count++;
    return true;
}

size_t client_open_calls(const struct client *client)
{
    return client->call_count;
}

bool client_wait(struct client *client, double seconds, struct error *err)
{
    if (!poller_run(client->poller, seconds, err))
        return false;
    int remaining;
    for (const CURLMsg *message;
         (message = curl_multi_info_read(poller_multi(client->poller), &remaining));) {
        char *owner;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        struct call *call = (struct call *)owner;
        bool succeeded = conclude(client, call, message->data.result);
        call->handlers->end(call->context, succeeded ? NULL : &call->failure);
        remove_call(client, call);
    }
    return true;
}

void client_abandon_calls(struct client *client)
{
    while (!LIST_EMPTY(&client->calls))
        remove_call(client, LIST_FIRST(&client->calls));
}

struct plain_call {
    struct buffer *reply;
    struct error failure;
};

static bool keep_reply(void *context, const char *data, size_t length, struct error *err)
{
    struct plain_call *plain = context;
    buffer_release(plain->reply);
    buffer_append(plain->reply, data, length);
    plain->failure.code = ERROR_NONE;
    return buffer_check(plain->reply, err);
}

static void keep_failure(void *context, const struct error *failure)
{
    struct plain_call *plain = context;
    if (failure)
        plain->failure = *failure;
}

static bool call_for_text(struct client *client, const char *route, const json_t *body,
                          struct buffer *reply, struct error *err)
{
    static const struct call_handlers handlers = {keep_reply, keep_failure};
    struct plain_call plain = {reply, {ERROR_INVALID, "the server's reply is empty"}};
    bool working = client_start(client, route, body, &handlers, &plain, &plain.failure);
    while (working && client->call_count > 0)
        working = client_wait(client, 1, &plain.failure);
    client_abandon_calls(client);
    if (plain.failure.code != ERROR_NONE)
        *err = plain.failure;
    return plain.failure.code == ERROR_NONE;
}

json_t *client_call(struct client *client, const char *route, const json_t *body, struct error *err)
{
    SCOPED_BUFFER reply = {0};
    if (!call_for_text(client, route, body, &reply, err))
        return NULL;
    return reply_parse(buffer_string(&reply), reply.length, err);
}

bool client_read_metrics(struct client *client, struct buffer *page, struct error *err)
{
    return call_for_text(client, "/../metrics", NULL, page, err);
}

static bool set_base_url(struct buffer *base, const char *url, struct error *err)
{
    size_t length = strlen(url);
    while (length > 0 && url[length - 1] == '/')
        length--;
    buffer_append(base, url, length);
    if (length < strlen("/v1") || strncmp(url + length - strlen("/v1"), "/v1", strlen("/v1")) != 0)
        buffer_append_string(base, "/v1");
    return buffer_check(base, err);
}

static bool add_header(struct client *client, const char *header, struct error *err)
{
    struct curl_slist *longer = curl_slist_append(client->headers, header);
    if (!longer)
        return error_out_of_memory(err);
    client->headers = longer;
    return true;
}

static bool set_headers(struct client *client, const char *key, struct error *err)
{
    /* An empty Expect saves a large request a round trip. */
    if (!add_header(client, "Content-Type: application/json", err) ||
        !add_header(client, "User-Agent: bulkhead/" BULKHEAD_VERSION, err) ||
        !add_header(client, "Expect:", err))
        return false;
    if (!key)
        return true;
    for (const char *letter = key; *letter; letter++) {
        if (iscntrl((uint8_t)*letter))
            return error_set(err, ERROR_INVALID, "the API key holds a control character");
    }
    SCOPED_BUFFER header = {0};
    buffer_printf(&header, "Authorization: Bearer %s", key);
    return buffer_check(&header, err) && add_header(client, header.data, err);
}

static bool set_model(struct client *client, const char *model, struct error *err)
{
    SCOPED_JSON *models = NULL;
    if (!model) {
        models = client_call(client, "/models", NULL, err);
        if (!models)
            return false;
        const json_t *first = json_array_get(json_member(models, "data"), 0);
        model = json_string_value(json_member(first, "id"));
    }
    if (!model)
        return error_set(err, ERROR_NOT_FOUND, "the server lists no model; name one with --model");
    buffer_append_as_utf8(&client->model, model, strlen(model));
    return buffer_check(&client->model, err);
}

struct client *client_connect(const struct endpoint_config *endpoint, double timeout,
                              struct error *err)
{
    SCOPED(client) *client = calloc(1, sizeof *client);
    if (!client) {
        error_out_of_memory(err);
        return NULL;
    }
    client->timeout = timeout;
    client->poller = poller_new(err);
    if (!client->poller || !set_base_url(&client->base_url, endpoint->url, err) ||
        !set_headers(client, endpoint->api_key, err) || !set_model(client, endpoint->model, err))
        return NULL;
    return MOVE(client);
}

void client_free(struct client *client)
{
    if (!client)
        return;
    client_abandon_calls(client);
    poller_free(client->poller);
    curl_slist_free_all(client->headers);
    buffer_release(&client->base_url);
    buffer_release(&client->model);
    free(client);
}

const char *client_model(const struct client *client)
{
    return buffer_string(&client->model);
}

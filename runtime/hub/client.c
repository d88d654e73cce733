#include "runtime/hub/client.h"

#include <curl/curl.h>
#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/environment.h"
#include "base/log.h"
#include "runtime/hub/cancel.h"
#include "runtime/hub/progress.h"
#include "runtime/hub/settings.h"

enum {
    MAX_TRIES = 5, /* In a row, without getting any further. */
    MAX_REDIRECTS = 10,
    MAX_RETRY_SECONDS = 600,
    PATIENT_CONNECT_SECONDS = 15,
    STALL_SECONDS = 30,
    BRIEF_SECONDS = 2,
};

#define FIRST_RETRY_SECONDS 0.25

struct hub_client {
    const struct hub_request *request;
    bool patient;
    bool has_token;
    CURL *curl;
    struct curl_slist *headers;
    char curl_message[CURL_ERROR_SIZE];
};

/* One request, with its redirects and retries. */
struct exchange {
    struct hub_client *client;
    const struct hub_file *file;
    struct hub_response response;
    bool described; /* A redirect said all that a HEAD request wanted. */

    struct hub_partial *partial; /* NULL for a HEAD request. */
    struct hub_progress progress;

    struct error *err;
    bool failed; /* A callback has set `err`, and no retry would help. */
};

static bool is_download(const struct exchange *exchange)
{
    return exchange->partial != NULL;
}

static uint64_t stored_bytes(const struct exchange *exchange)
{
    return is_download(exchange) ? exchange->partial->size : 0;
}

static bool restart_download(struct exchange *exchange)
{
    return stored_bytes(exchange) == 0 || hub_partial_restart(exchange->partial, exchange->err);
}

/* A server may ignore Range and send the whole file. */
static bool begin_body(struct exchange *exchange)
{
    uint64_t start;
    if (!hub_response_is_range(&exchange->response, &start))
        return restart_download(exchange);
    if (start != stored_bytes(exchange))
        return error_set(exchange->err, ERROR_UNAVAILABLE, "the hub sent the wrong range");
    return true;
}

/* Returns whether the transfer goes on. */
static bool end_headers(struct exchange *exchange)
{
    hub_response_read(&exchange->response, exchange->client->curl);
    if (!is_download(exchange)) {
        exchange->described = hub_response_is_describing_redirect(&exchange->response);
        return !exchange->described;
    }
    exchange->failed = hub_response_is_success(&exchange->response) && !begin_body(exchange);
    return !exchange->failed;
}

static size_t on_header(char *bytes, size_t unit, size_t length, void *context)
{
    (void)unit; /* Always 1. */
    struct exchange *exchange = context;
    bool is_blank_line = length > 0 && (bytes[0] == '\r' || bytes[0] == '\n');
    return !is_blank_line || end_headers(exchange) ? length : 0;
}

static bool store_body(struct exchange *exchange, const char *bytes, size_t length)
{
    uint64_t size = exchange->file->size;
    if (size > 0 && stored_bytes(exchange) + length > size)
        return error_set(exchange->err, ERROR_UNAVAILABLE, "the hub sent more than it announced");
    if (!hub_partial_append(exchange->partial, bytes, length, exchange->err))
        return false;
    hub_progress_update(&exchange->progress, stored_bytes(exchange));
    return true;
}

static size_t on_body(char *bytes, size_t unit, size_t length, void *context)
{
    (void)unit;
    struct exchange *exchange = context;
    exchange->failed =
        hub_response_is_success(&exchange->response) && !store_body(exchange, bytes, length);
    return exchange->failed ? 0 : length;
}

static int on_tick(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t to_send,
                   curl_off_t sent)
{
    (void)to_receive;
    (void)received;
    (void)to_send;
    (void)sent;
    struct exchange *exchange = context;
    if (!hub_may_continue(exchange->client->request, exchange->err))
        exchange->failed = true;
    return exchange->failed;
}

#define SET(option, value) (curl_easy_setopt(client->curl, CURLOPT_##option, value) == CURLE_OK)

static bool configure(struct hub_client *client)
{
    bool secure = strncasecmp(hub_setting_endpoint(), "https:", strlen("https:")) == 0;
    const char *certificates = environment_certificates();
    long connect_seconds = client->patient ? PATIENT_CONNECT_SECONDS : BRIEF_SECONDS;
    long stall_seconds = client->patient ? STALL_SECONDS : BRIEF_SECONDS;

    /* libcurl keeps the Authorization header from any other host, port or scheme. */
    bool has_headers =
        SET(HTTPHEADER, client->headers) && SET(USERAGENT, "bulkhead/" BULKHEAD_VERSION);
    bool has_redirects = SET(FOLLOWLOCATION, 1L) && SET(MAXREDIRS, (long)MAX_REDIRECTS) &&
                         SET(PROTOCOLS_STR, secure ? "https" : "http,https");
    bool has_trust = !certificates || SET(CAINFO, certificates);
    bool has_timeouts = SET(NOSIGNAL, 1L) && SET(CONNECTTIMEOUT, connect_seconds) &&
                        SET(LOW_SPEED_LIMIT, 1L) && SET(LOW_SPEED_TIME, stall_seconds);
    bool has_callbacks = SET(ERRORBUFFER, client->curl_message) &&
                         SET(SUPPRESS_CONNECT_HEADERS, 1L) && SET(HEADERFUNCTION, on_header) &&
                         SET(WRITEFUNCTION, on_body) && SET(XFERINFOFUNCTION, on_tick) &&
                         SET(NOPROGRESS, 0L);
    return has_headers && has_redirects && has_trust && has_timeouts && has_callbacks;
}

static bool add_token(struct hub_client *client, struct error *err)
{
    SCOPED_BUFFER token = {0};
    if (!hub_setting_token(&token, err))
        return false;
    client->has_token = token.length > 0;
    if (!client->has_token)
        return true;

    SCOPED_BUFFER header = {0};
    buffer_printf(&header, "Authorization: Bearer %s", token.data);
    client->headers = header.failed ? NULL : curl_slist_append(NULL, header.data);
    return client->headers || error_out_of_memory(err);
}

struct hub_client *hub_client_new(const struct hub_request *request, bool patient,
                                  struct error *err)
{
    SCOPED(hub_client) *client = calloc(1, sizeof *client);
    if (!client) {
        error_out_of_memory(err);
        return NULL;
    }
    *client = (struct hub_client){.request = request, .patient = patient, .curl = curl_easy_init()};
    if (!add_token(client, err))
        return NULL;
    if (!client->curl || !configure(client)) {
        error_set(err, ERROR_SYSTEM, "cannot set up libcurl");
        return NULL;
    }
    return MOVE(client);
}

void hub_client_free(struct hub_client *client)
{
    if (!client)
        return;
    curl_easy_cleanup(client->curl);
    curl_slist_free_all(client->headers);
    free(client);
}

static bool set_up_request(struct exchange *exchange, const char *revision)
{
    struct hub_client *client = exchange->client;
    SCOPED_BUFFER url = {0};
    buffer_append_string(&url, hub_setting_endpoint());
    while (url.length > 0 && url.data[url.length - 1] == '/')
        buffer_truncate(&url, url.length - 1);

    char *escaped = curl_easy_escape(client->curl, revision, 0);
    if (!escaped)
        return error_out_of_memory(exchange->err);
    buffer_printf(&url, "/%s/resolve/%s/%s", client->request->model, escaped, exchange->file->name);
    curl_free(escaped);

    if (url.failed || !SET(URL, url.data) ||
        !(is_download(exchange) ? SET(HTTPGET, 1L) : SET(NOBODY, 1L)) ||
        !SET(HEADERDATA, exchange) || !SET(WRITEDATA, exchange) || !SET(XFERINFODATA, exchange))
        return error_out_of_memory(exchange->err);
    return true;
}

static CURLcode try_once(struct exchange *exchange)
{
    struct hub_client *client = exchange->client;
    char range[32];
    (void)snprintf(range, sizeof range, "%llu-", (unsigned long long)stored_bytes(exchange));
    if (!SET(RANGE, stored_bytes(exchange) > 0 ? range : NULL))
        return CURLE_OUT_OF_MEMORY;

    exchange->response = (struct hub_response){0};
    CURLcode result = curl_easy_perform(client->curl);
    if (exchange->described)
        return CURLE_OK;
    hub_response_read(&exchange->response, client->curl); /* Its headers may have been cut off. */
    /* Without a Content-Length, a cut looks like the end. */
    if (result == CURLE_OK && hub_response_is_success(&exchange->response) &&
        stored_bytes(exchange) < exchange->file->size)
        return CURLE_PARTIAL_FILE;
    return result;
}

static bool is_worth_retrying(CURLcode result, const struct hub_response *response)
{
    switch (result) {
    case CURLE_OK:
        return hub_response_is_busy(response) || hub_response_is_bad_range(response);
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_TOO_MANY_REDIRECTS:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
        return false;
    default:
        return true;
    }
}

static bool wait_to_retry(const struct exchange *exchange, int tries)
{
    double seconds;
    if (hub_response_retry_seconds(&exchange->response, &seconds)) {
        seconds = MIN(seconds, MAX_RETRY_SECONDS);
        log_info("the hub is busy (HTTP %ld) and asks us to wait; trying %s again in %.0f s",
                 exchange->response.status, exchange->file->name, seconds);
    } else {
        seconds = FIRST_RETRY_SECONDS * (1 << tries) / 2;
    }
    return hub_pause(exchange->client->request, seconds, exchange->err);
}

/* Succeeds if the hub answered at all, with whatever status. */
static bool perform_with_retries(struct exchange *exchange)
{
    struct hub_client *client = exchange->client;
    const struct hub_response *response = &exchange->response;
    uint64_t furthest = stored_bytes(exchange);
    CURLcode result;
    for (int tries = 1;; tries++) {
        result = try_once(exchange);
        if (exchange->failed)
            return false;
        if (stored_bytes(exchange) > furthest) {
            furthest = stored_bytes(exchange);
            tries = 0;
        }
        if (!is_worth_retrying(result, response) || !client->patient || tries == MAX_TRIES)
            break;
        if (hub_response_is_bad_range(response) && !restart_download(exchange))
            return false;
        if (!wait_to_retry(exchange, tries))
            return false;
    }
    if (result != CURLE_OK)
        return error_set(exchange->err, ERROR_UNAVAILABLE, "no whole answer from the hub: %s",
                         client->curl_message[0] ? client->curl_message
                                                 : curl_easy_strerror(result));
    return true;
}

/* The hub refuses an expired token even for a public model, which needs none. */
static bool perform(struct exchange *exchange)
{
    struct hub_client *client = exchange->client;
    if (!perform_with_retries(exchange))
        return false;
    if (!client->has_token || !hub_response_is_unauthorized(&exchange->response))
        return true;

    struct hub_response refusal = exchange->response;
    if (!SET(HTTPHEADER, NULL))
        return error_out_of_memory(exchange->err);
    if (!perform_with_retries(exchange))
        return false;
    if (!exchange->described && !hub_response_is_success(&exchange->response) &&
        !hub_response_is_missing_file(&exchange->response)) {
        exchange->response = refusal;
        return SET(HTTPHEADER, client->headers) || error_out_of_memory(exchange->err);
    }
    client->has_token = false;
    log_warning("going on without your Hugging Face token, which the hub refuses: %s",
                refusal.error_message[0] ? refusal.error_message : "HTTP 401");
    return true;
}

static bool explain_refusal(const struct exchange *exchange)
{
    const struct hub_client *client = exchange->client;
    return hub_response_explain_refusal(&exchange->response, client->request->revision,
                                        client->has_token, exchange->err);
}

bool hub_client_describe(struct hub_client *client, const char *revision, struct hub_file *file,
                         struct error *err)
{
    *file = (struct hub_file){.name = file->name};
    struct exchange exchange = {.client = client, .file = file, .err = err};
    if (!set_up_request(&exchange, revision) || !perform(&exchange))
        return false;

    if (exchange.described || hub_response_is_success(&exchange.response))
        return hub_response_describe(&exchange.response, file, err);
    hub_response_take_commit(&exchange.response, &file->commit);
    return hub_response_is_missing_file(&exchange.response) || explain_refusal(&exchange);
}

bool hub_client_download(struct hub_client *client, const struct hub_file *file,
                         struct hub_partial *partial, struct error *err)
{
    if (file->size > 0 && partial->size >= file->size)
        return true;

    struct exchange exchange = {
        .client = client,
        .file = file,
        .partial = partial,
        .progress = hub_progress_start(file->name, partial->size, file->size),
        .err = err,
    };
    bool received = set_up_request(&exchange, file->commit.digits) && perform(&exchange) &&
                    (hub_response_is_success(&exchange.response) || explain_refusal(&exchange));
    hub_progress_stop(&exchange.progress, received);
    return received;
}

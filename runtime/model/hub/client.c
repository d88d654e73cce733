#include "runtime/model/hub/client.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/environment.h"
#include "runtime/model/hub/progress.h"
#include "runtime/model/hub/settings.h"

enum {
    MAX_TRIES = 5, /* In a row, without getting any further. */
    MAX_REDIRECTS = 10,
    MAX_RETRY_SECONDS = 60,
    PATIENT_CONNECT_SECONDS = 15,
    STALL_SECONDS = 30,
    BRIEF_SECONDS = 2,
    MAX_HEADER_LENGTH = 512,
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

/* The headers of one response. */
struct response {
    long status;
    char commit[MAX_HEADER_LENGTH];
    char etag[MAX_HEADER_LENGTH];
    char linked_etag[MAX_HEADER_LENGTH];
    char linked_size[MAX_HEADER_LENGTH];
    char content_length[MAX_HEADER_LENGTH];
    char content_range[MAX_HEADER_LENGTH];
    char error_code[MAX_HEADER_LENGTH];
    char retry_after[MAX_HEADER_LENGTH];
};

/* One request, with its redirects and retries. */
struct exchange {
    struct hub_client *client;
    const struct hub_file *file;
    struct response response;
    bool described; /* A redirect said all that a HEAD request wanted. */

    int descriptor; /* -1 for a HEAD request. */
    uint64_t stored_bytes;
    struct hub_meter meter;

    struct error *err;
    bool failed; /* A callback has set `err`, and no retry would help. */
};

static bool is_success(long status)
{
    return status >= 200 && status < 300;
}

static void store_header(struct response *response, const char *line)
{
    const struct {
        const char *name;
        char *value;
    } wanted[] = {
        {"X-Repo-Commit:", response->commit},          {"ETag:", response->etag},
        {"X-Linked-Etag:", response->linked_etag},     {"X-Linked-Size:", response->linked_size},
        {"Content-Length:", response->content_length}, {"Content-Range:", response->content_range},
        {"X-Error-Code:", response->error_code},       {"Retry-After:", response->retry_after},
    };
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        size_t length = strlen(wanted[i].name);
        if (strncasecmp(line, wanted[i].name, length) == 0)
            (void)snprintf(wanted[i].value, MAX_HEADER_LENGTH, "%s",
                           line + length + strspn(line + length, " \t"));
    }
}

static bool restart_download(struct exchange *exchange)
{
    exchange->stored_bytes = 0;
    if (ftruncate(exchange->descriptor, 0) != 0)
        return error_set_errno(exchange->err, "cannot write to the cache");
    return true;
}

/* A server may ignore Range and send the whole file. */
static bool begin_body(struct exchange *exchange)
{
    if (exchange->response.status != 206)
        return restart_download(exchange);
    const char *range = exchange->response.content_range;
    if (strtoull(range + strcspn(range, "0123456789"), NULL, 10) != exchange->stored_bytes)
        return error_set(exchange->err, ERROR_UNAVAILABLE, "the hub sent the wrong range");
    return true;
}

/* Returns whether the transfer goes on. */
static bool end_headers(struct exchange *exchange)
{
    const struct response *response = &exchange->response;
    if (exchange->descriptor < 0) {
        exchange->described = response->status / 100 == 3 && response->commit[0] &&
                              (response->linked_etag[0] || response->etag[0]);
        return !exchange->described;
    }
    exchange->failed = is_success(response->status) && !begin_body(exchange);
    return !exchange->failed;
}

static size_t on_header(char *bytes, size_t unit, size_t length, void *context)
{
    (void)unit; /* Always 1. */
    struct exchange *exchange = context;
    char line[MAX_HEADER_LENGTH] = {0};
    memcpy(line, bytes, MIN(length, sizeof line - 1));
    line[strcspn(line, "\r\n")] = '\0';

    if (line[0] == '\0')
        return end_headers(exchange) ? length : 0;
    if (strncmp(line, "HTTP/", strlen("HTTP/")) == 0)
        exchange->response = (struct response){.status = strtol(line + strcspn(line, " "), 0, 10)};
    else
        store_header(&exchange->response, line);
    return length;
}

static bool store_body(struct exchange *exchange, const char *bytes, size_t length)
{
    uint64_t size = exchange->file->size;
    if (size > 0 && exchange->stored_bytes + length > size)
        return error_set(exchange->err, ERROR_UNAVAILABLE, "the hub sent more than it announced");
    for (size_t at = 0; at < length;) {
        ssize_t written = write(exchange->descriptor, bytes + at, length - at);
        if (written < 0 && errno != EINTR)
            return error_set_errno(exchange->err, "cannot write to the cache");
        at += (size_t)MAX(written, 0);
    }
    exchange->stored_bytes += length;
    hub_meter_update(&exchange->meter, exchange->stored_bytes);
    return true;
}

static size_t on_body(char *bytes, size_t unit, size_t length, void *context)
{
    (void)unit;
    struct exchange *exchange = context;
    exchange->failed =
        is_success(exchange->response.status) && !store_body(exchange, bytes, length);
    return exchange->failed ? 0 : length;
}

static int on_tick(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t to_send,
                   curl_off_t sent)
{
    (void)to_receive, (void)received, (void)to_send, (void)sent;
    struct exchange *exchange = context;
    if (!hub_pause(exchange->client->request, 0, exchange->err))
        exchange->failed = true;
    return exchange->failed;
}

#define SET(option, value) (curl_easy_setopt(client->curl, CURLOPT_##option, value) == CURLE_OK)

static bool configure(struct hub_client *client)
{
    bool secure = strncasecmp(hub_setting_endpoint(), "https:", strlen("https:")) == 0;
    const char *certificates = environment_certificates();
    /* libcurl keeps the Authorization header from any other host, port or scheme. */
    return SET(HTTPHEADER, client->headers) && SET(FOLLOWLOCATION, 1L) &&
           SET(MAXREDIRS, (long)MAX_REDIRECTS) &&
           SET(PROTOCOLS_STR, secure ? "https" : "http,https") &&
           (!certificates || SET(CAINFO, certificates)) &&
           SET(USERAGENT, "bulkhead/" BULKHEAD_VERSION) && SET(NOSIGNAL, 1L) &&
           SET(CONNECTTIMEOUT, (long)(client->patient ? PATIENT_CONNECT_SECONDS : BRIEF_SECONDS)) &&
           SET(LOW_SPEED_LIMIT, 1L) &&
           SET(LOW_SPEED_TIME, (long)(client->patient ? STALL_SECONDS : BRIEF_SECONDS)) &&
           SET(ERRORBUFFER, client->curl_message) && SET(SUPPRESS_CONNECT_HEADERS, 1L) &&
           SET(HEADERFUNCTION, on_header) && SET(WRITEFUNCTION, on_body) &&
           SET(XFERINFOFUNCTION, on_tick) && SET(NOPROGRESS, 0L);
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

static bool aim(struct exchange *exchange, const char *revision)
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
        !(exchange->descriptor < 0 ? SET(NOBODY, 1L) : SET(HTTPGET, 1L)) ||
        !SET(HEADERDATA, exchange) || !SET(WRITEDATA, exchange) || !SET(XFERINFODATA, exchange))
        return error_out_of_memory(exchange->err);
    return true;
}

static CURLcode try_once(struct exchange *exchange)
{
    struct hub_client *client = exchange->client;
    char range[32];
    (void)snprintf(range, sizeof range, "%llu-", (unsigned long long)exchange->stored_bytes);
    if (!SET(RANGE, exchange->stored_bytes > 0 ? range : NULL))
        return CURLE_OUT_OF_MEMORY;

    exchange->response = (struct response){0};
    CURLcode result = curl_easy_perform(client->curl);
    if (exchange->described)
        return CURLE_OK;
    /* Without a Content-Length, a cut looks like the end. */
    if (result == CURLE_OK && is_success(exchange->response.status) &&
        exchange->stored_bytes < exchange->file->size)
        return CURLE_PARTIAL_FILE;
    return result;
}

static bool is_worth_retrying(CURLcode result, long status)
{
    switch (result) {
    case CURLE_OK:
        return status == 408 || status == 416 || status == 429 || status >= 500;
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

static double retry_seconds(const struct response *response, int tries)
{
    char *end;
    unsigned long asked = strtoul(response->retry_after, &end, 10);
    if (end != response->retry_after && *end == '\0')
        return (double)MIN(asked, MAX_RETRY_SECONDS);
    return FIRST_RETRY_SECONDS * (1 << tries) / 2;
}

/* Succeeds if the hub answered at all, with whatever status. */
static bool perform(struct exchange *exchange)
{
    struct hub_client *client = exchange->client;
    uint64_t furthest = exchange->stored_bytes;
    CURLcode result;
    for (int tries = 1;; tries++) {
        result = try_once(exchange);
        if (exchange->failed)
            return false;
        if (exchange->stored_bytes > furthest) {
            furthest = exchange->stored_bytes;
            tries = 0;
        }
        long status = exchange->response.status;
        if (!is_worth_retrying(result, status) || !client->patient || tries == MAX_TRIES)
            break;
        if (status == 416 && exchange->descriptor >= 0 && !restart_download(exchange))
            return false;
        if (!hub_pause(client->request, retry_seconds(&exchange->response, tries), exchange->err))
            return false;
    }
    if (result != CURLE_OK)
        return error_set(exchange->err, ERROR_UNAVAILABLE, "no whole answer from the hub: %s",
                         client->curl_message[0] ? client->curl_message
                                                 : curl_easy_strerror(result));
    return true;
}

static bool explain_refusal(const struct exchange *exchange)
{
    const struct response *response = &exchange->response;
    struct error *err = exchange->err;
    const char *remedy = exchange->client->has_token
                             ? "check that your Hugging Face token may read it"
                             : "set HF_TOKEN to a token that may read it";
    if (strcmp(response->error_code, "GatedRepo") == 0)
        return error_set(err, ERROR_FORBIDDEN,
                         "the model is gated: accept its terms on the hub, and %s", remedy);
    if (strcmp(response->error_code, "RevisionNotFound") == 0)
        return error_set(err, ERROR_NOT_FOUND, "the model has no revision \"%s\"",
                         exchange->client->request->revision);
    if (strcmp(response->error_code, "RepoNotFound") == 0 || response->status == 401 ||
        response->status == 403)
        return error_set(err, ERROR_NOT_FOUND,
                         "there is no such folder, and the hub shows no such model (HTTP %ld); if "
                         "it is private, %s",
                         response->status, remedy);
    return error_set(err, ERROR_UNAVAILABLE, "the hub answered with HTTP %ld", response->status);
}

static bool read_description(struct response *response, struct hub_file *file, struct error *err)
{
    char *etag = response->linked_etag[0] ? response->linked_etag : response->etag;
    if (strncmp(etag, "W/", 2) == 0)
        etag += 2;
    etag += strspn(etag, "\"");
    etag[strcspn(etag, "\"")] = '\0';
    if (!hub_is_commit(response->commit) || !hub_is_plain_name(etag))
        return error_set(err, ERROR_UNAVAILABLE,
                         "the answer has no valid X-Repo-Commit and ETag; is HF_ENDPOINT a hub?");

    file->exists = true;
    memcpy(file->commit.digits, response->commit, sizeof file->commit.digits);
    memcpy(file->etag, etag, strlen(etag) + 1);
    if (response->linked_size[0])
        file->size = strtoull(response->linked_size, NULL, 10);
    else if (is_success(response->status))
        file->size = strtoull(response->content_length, NULL, 10);
    return true;
}

bool hub_client_describe(struct hub_client *client, const char *revision, struct hub_file *file,
                         struct error *err)
{
    *file = (struct hub_file){.name = file->name};
    struct exchange exchange = {.client = client, .file = file, .descriptor = -1, .err = err};
    if (!aim(&exchange, revision) || !perform(&exchange))
        return false;

    struct response *response = &exchange.response;
    if (exchange.described || is_success(response->status))
        return read_description(response, file, err);
    /* Mirrors may send no error code. */
    if (response->status == 404 &&
        (!response->error_code[0] || strcmp(response->error_code, "EntryNotFound") == 0))
        return true;
    return explain_refusal(&exchange);
}

bool hub_client_download(struct hub_client *client, const struct hub_file *file, int descriptor,
                         struct error *err)
{
    off_t stored = lseek(descriptor, 0, SEEK_END);
    if (stored < 0)
        return error_set_errno(err, "cannot seek in the cache");
    if (file->size > 0 && (uint64_t)stored >= file->size)
        return true;

    struct exchange exchange = {
        .client = client,
        .file = file,
        .descriptor = descriptor,
        .stored_bytes = (uint64_t)stored,
        .meter = hub_meter_start(client->request, file->name, (uint64_t)stored, file->size),
        .err = err,
    };
    bool received = aim(&exchange, file->commit.digits) && perform(&exchange) &&
                    (is_success(exchange.response.status) || explain_refusal(&exchange));
    hub_meter_stop(&exchange.meter, received);
    return received;
}

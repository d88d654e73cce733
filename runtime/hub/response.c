#include "runtime/hub/response.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "runtime/hub/settings.h"

enum {
    LAST_REQUEST = -1, /* Of a chain of redirects. */
};

/* Of several with one name, the last counts. */
static void read_header(CURL *curl, const char *name, char value[HUB_MAX_HEADER_LENGTH])
{
    struct curl_header *header;
    if (curl_easy_header(curl, name, 0, CURLH_HEADER, LAST_REQUEST, &header) != CURLHE_OK ||
        curl_easy_header(curl, name, header->amount - 1, CURLH_HEADER, LAST_REQUEST, &header) !=
            CURLHE_OK)
        return;
    /* libcurl 7.88 leaves the line's end in an empty value. */
    (void)snprintf(value, HUB_MAX_HEADER_LENGTH, "%.*s", (int)strcspn(header->value, "\r\n"),
                   header->value);
}

void hub_response_read(struct hub_response *response, CURL *curl)
{
    *response = (struct hub_response){0};
    (void)curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response->status);
    read_header(curl, "X-Repo-Commit", response->commit);
    read_header(curl, "ETag", response->etag);
    read_header(curl, "X-Linked-Etag", response->linked_etag);
    read_header(curl, "X-Linked-Size", response->linked_size);
    read_header(curl, "Content-Length", response->content_length);
    read_header(curl, "Content-Range", response->content_range);
    read_header(curl, "X-Error-Code", response->error_code);
    read_header(curl, "X-Error-Message", response->error_message);
    read_header(curl, "RateLimit", response->rate_limit);
    read_header(curl, "Retry-After", response->retry_after);
}

bool hub_response_is_success(const struct hub_response *response)
{
    return response->status / 100 == 2;
}

static bool has_error_code(const struct hub_response *response, const char *code)
{
    return strcmp(response->error_code, code) == 0;
}

bool hub_response_is_missing_file(const struct hub_response *response)
{
    /* Mirrors may send no error code. */
    return response->status == 404 &&
           (has_error_code(response, "EntryNotFound") || has_error_code(response, ""));
}

static const char *etag_header(const struct hub_response *response)
{
    return response->linked_etag[0] ? response->linked_etag : response->etag;
}

bool hub_response_is_describing_redirect(const struct hub_response *response)
{
    return response->status / 100 == 3 && response->commit[0] && etag_header(response)[0];
}

bool hub_response_is_range(const struct hub_response *response, uint64_t *start)
{
    const char *range = response->content_range;
    *start = strtoull(range + strcspn(range, "0123456789"), NULL, 10);
    return response->status == 206;
}

bool hub_response_is_bad_range(const struct hub_response *response)
{
    return response->status == 416;
}

bool hub_response_is_unauthorized(const struct hub_response *response)
{
    return response->status == 401;
}

bool hub_response_is_busy(const struct hub_response *response)
{
    return response->status == 408 || response->status == 429 || response->status >= 500;
}

/* Reads the number in "; NAME = NUMBER", from the first such parameter. */
static bool read_parameter(const char *header, char name, unsigned long *number)
{
    for (const char *at = strchr(header, ';'); at; at = strchr(at, ';')) {
        at += strspn(at, "; ");
        if (*at != name || at[1 + strspn(at + 1, " ")] != '=')
            continue;
        const char *digits = strchr(at, '=') + 1;
        char *end;
        *number = strtoul(digits, &end, 10);
        return end != digits;
    }
    return false;
}

/* As in `"api";r=0;t=7`: no request remains for 7 s. Like huggingface_hub, we add one. */
static bool read_rate_limit(const struct hub_response *response, double *seconds)
{
    unsigned long remaining;
    unsigned long reset;
    if (response->status != 429 || !read_parameter(response->rate_limit, 'r', &remaining) ||
        remaining > 0 || !read_parameter(response->rate_limit, 't', &reset))
        return false;
    *seconds = (double)reset + 1;
    return true;
}

bool hub_response_retry_seconds(const struct hub_response *response, double *seconds)
{
    if (read_rate_limit(response, seconds))
        return true;
    char *end;
    *seconds = (double)strtoul(response->retry_after, &end, 10);
    if (end != response->retry_after && *end == '\0')
        return true;
    *seconds = difftime(curl_getdate(response->retry_after, NULL), time(NULL));
    return *seconds > 0;
}

/* Without its quotes, and without the mark of a weak one. */
static void read_etag(const struct hub_response *response, char etag[HUB_MAX_HEADER_LENGTH])
{
    const char *text = etag_header(response);
    if (strncmp(text, "W/", strlen("W/")) == 0)
        text += strlen("W/");
    text += strspn(text, "\"");
    (void)snprintf(etag, HUB_MAX_HEADER_LENGTH, "%.*s", (int)strcspn(text, "\""), text);
}

void hub_response_take_commit(const struct hub_response *response, struct hub_commit *commit)
{
    if (hub_is_commit(response->commit))
        memcpy(commit->digits, response->commit, sizeof commit->digits);
}

bool hub_response_describe(const struct hub_response *response, struct hub_file *file,
                           struct error *err)
{
    char etag[HUB_MAX_HEADER_LENGTH];
    read_etag(response, etag);
    if (!hub_is_commit(response->commit) || !hub_is_plain_name(etag))
        return error_set(err, ERROR_UNAVAILABLE,
                         "the answer has no valid X-Repo-Commit and ETag; is HF_ENDPOINT a hub?");

    file->exists = true;
    hub_response_take_commit(response, &file->commit);
    memcpy(file->etag, etag, strlen(etag) + 1);
    if (response->linked_size[0])
        file->size = strtoull(response->linked_size, NULL, 10);
    else if (hub_response_is_success(response))
        file->size = strtoull(response->content_length, NULL, 10);
    return true;
}

static bool name_cause(const struct hub_response *response, const char *revision, bool has_token,
                       struct error *err)
{
    const char *remedy = has_token ? "check that your Hugging Face token may read it"
                                   : "set HF_TOKEN to a token that may read it";
    if (hub_setting_withholds_token())
        remedy = "unset HF_HUB_DISABLE_IMPLICIT_TOKEN, which holds your token back";
    if (has_token && hub_response_is_unauthorized(response) && has_error_code(response, ""))
        return error_set(err, ERROR_UNAUTHORIZED,
                         "the hub refuses your Hugging Face token; set HF_TOKEN to a valid one");
    if (has_error_code(response, "GatedRepo"))
        return error_set(err, ERROR_FORBIDDEN,
                         "the model is gated: accept its terms on the hub, and %s", remedy);
    if (has_error_code(response, "RevisionNotFound"))
        return error_set(err, ERROR_NOT_FOUND, "the model has no revision \"%s\"", revision);
    if (has_error_code(response, "RepoNotFound") || response->status == 401 ||
        response->status == 403)
        return error_set(err, ERROR_NOT_FOUND,
                         "there is no such folder, and the hub shows no such model (HTTP %ld); if "
                         "it is private, %s",
                         response->status, remedy);
    return error_set(err, ERROR_UNAVAILABLE, "the hub answered with HTTP %ld", response->status);
}

bool hub_response_explain_refusal(const struct hub_response *response, const char *revision,
                                  bool has_token, struct error *err)
{
    name_cause(response, revision, has_token, err);
    if (response->error_message[0])
        error_write(err, err->code, "%s (it says: %.200s)", err->message, response->error_message);
    return false;
}

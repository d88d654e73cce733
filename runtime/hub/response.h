/* The status and headers of one response, and what the hub means by them. It does no I/O. */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "runtime/hub/cache.h"

enum {
    HUB_MAX_HEADER_LENGTH = 512,
};

/* A header that did not come is empty. */
struct hub_response {
    long status;
    char commit[HUB_MAX_HEADER_LENGTH];
    char etag[HUB_MAX_HEADER_LENGTH];
    char linked_etag[HUB_MAX_HEADER_LENGTH];
    char linked_size[HUB_MAX_HEADER_LENGTH];
    char content_length[HUB_MAX_HEADER_LENGTH];
    char content_range[HUB_MAX_HEADER_LENGTH];
    char error_code[HUB_MAX_HEADER_LENGTH];
    char error_message[HUB_MAX_HEADER_LENGTH];
    char rate_limit[HUB_MAX_HEADER_LENGTH];
    char retry_after[HUB_MAX_HEADER_LENGTH];
};

struct hub_file {
    const char *name;
    struct hub_commit commit; /* Empty if a 404 did not say. */
    bool exists;              /* The rest is set only if it does. */
    char etag[HUB_MAX_NAME_LENGTH + 1];
    uint64_t size; /* 0 if the hub did not say. */
};

/* Takes the latest response that `curl` has received. */
void hub_response_read(struct hub_response *response, CURL *curl);

bool hub_response_is_success(const struct hub_response *response);
bool hub_response_is_missing_file(const struct hub_response *response);
/* Whether it is a redirect that says all there is to know of the file, and need not be followed. */
bool hub_response_is_describing_redirect(const struct hub_response *response);
/* Whether the body is a part of the file, and if so where that begins. */
bool hub_response_is_range(const struct hub_response *response, uint64_t *start);
bool hub_response_is_bad_range(const struct hub_response *response);
bool hub_response_is_unauthorized(const struct hub_response *response);
bool hub_response_is_busy(const struct hub_response *response);
/* False unless it says how long to wait. */
bool hub_response_retry_seconds(const struct hub_response *response, double *seconds);

void hub_response_take_commit(const struct hub_response *response, struct hub_commit *commit);
/* Fills in all of `file` but its name. */
bool hub_response_describe(const struct hub_response *response, struct hub_file *file,
                           struct error *err);
/* Always fails, with the cause and its remedy. */
bool hub_response_explain_refusal(const struct hub_response *response, const char *revision,
                                  bool has_token, struct error *err);

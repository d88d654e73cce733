/* The lines of the input as the headers of a hub's answer. */
#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/scoped.h"
#include "runtime/hub/response.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED_MEMORY char *text = strndup((const char *)data, size);
    if (!text)
        return 0;
    char *rest = text;
    struct hub_response response = {.status = strtol(strsep(&rest, "\n"), NULL, 10)};
    char *const headers[] = {
        response.rate_limit,    response.retry_after, response.error_code,
        response.error_message, response.commit,      response.etag,
        response.linked_etag,   response.linked_size, response.content_range,
    };
    for (size_t i = 0; rest && i < COUNT_OF(headers); i++)
        (void)snprintf(headers[i], HUB_MAX_HEADER_LENGTH, "%s", strsep(&rest, "\n"));

    double seconds;
    if (hub_response_retry_seconds(&response, &seconds) && !(seconds >= 0))
        abort();
    struct error err;
    struct hub_file file = {.name = "file"};
    if (hub_response_describe(&response, &file, &err) && strchr(file.etag, '/'))
        abort();
    uint64_t start;
    hub_response_is_range(&response, &start);
    hub_response_explain_refusal(&response, "main", size % 2, &err);
    return 0;
}

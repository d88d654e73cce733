#include "server/access/origin.h"

#include <string.h>
#include <strings.h>

bool origin_is_listed(const struct text_list *allowed, const char *origin)
{
    for (size_t i = 0; i < allowed->count; i++) {
        if (strcmp(allowed->items[i], "*") == 0 || strcasecmp(allowed->items[i], origin) == 0)
            return true;
    }
    return false;
}

/* The host and port, or "" for an origin such as "null". */
static const char *authority_of(const char *origin)
{
    const char *separator = strstr(origin, "://");
    return separator ? separator + strlen("://") : "";
}

bool origin_is_own(const char *origin, const char *host)
{
    return host && *host && strcasecmp(authority_of(origin), host) == 0;
}

bool origin_is_literal(const char *origin)
{
    const char *host = authority_of(origin);
    size_t length = strcspn(host, ":");
    return host[0] == '[' || strspn(host, "0123456789.") == length ||
           (length == strlen("localhost") && strncasecmp(host, "localhost", length) == 0);
}

#include "server/access/origin.h"

#include <string.h>
#include <strings.h>

/* The host and port, or "" for an origin such as "null". */
static const char *authority_of(const char *origin)
{
    const char *separator = strstr(origin, "://");
    return separator ? separator + strlen("://") : "";
}

static bool has_default_port(const char *url, size_t length, const char *scheme, const char *port)
{
    return strncasecmp(url, scheme, strlen(scheme)) == 0 &&
           strncmp(url + length - strlen(port), port, strlen(port)) == 0;
}

/* People copy an address from the browser's bar. Its origin has no path and no default port. */
static size_t origin_length(const char *url)
{
    const char *authority = authority_of(url);
    if (!*authority)
        return strlen(url);
    size_t length = (size_t)(authority - url) + strcspn(authority, "/?#");
    if (has_default_port(url, length, "https://", ":443"))
        return length - strlen(":443");
    return has_default_port(url, length, "http://", ":80") ? length - strlen(":80") : length;
}

bool origin_is_listed(const struct text_list *allowed, const char *origin)
{
    size_t length = origin_length(origin);
    for (size_t i = 0; i < allowed->count; i++) {
        const char *url = allowed->items[i];
        if (strcmp(url, "*") == 0 ||
            (origin_length(url) == length && strncasecmp(url, origin, length) == 0))
            return true;
    }
    return false;
}

void origins_warn_of_unusable(const struct text_list *allowed)
{
    for (size_t i = 0; i < allowed->count; i++) {
        const char *url = allowed->items[i];
        if (strcmp(url, "*") == 0 || strcmp(url, "null") == 0)
            continue;
        if (strchr(url, '*'))
            log_warning("--allowed-origins: %s matches no page, since * works only alone", url);
        else if (!*authority_of(url))
            log_warning("--allowed-origins: %s matches no page without http:// or https://", url);
    }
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

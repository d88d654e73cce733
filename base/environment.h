/* Environment variables. An empty one counts as not set, and gives NULL. */
#pragma once

#include <stdlib.h>

static inline const char *environment_value(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static inline const char *environment_either(const char *name, const char *other_name)
{
    const char *value = environment_value(name);
    return value ? value : environment_value(other_name);
}

/* The file of certificates to trust. The curl command reads these; the library does not. */
static inline const char *environment_certificates(void)
{
    return environment_either("CURL_CA_BUNDLE", "SSL_CERT_FILE");
}

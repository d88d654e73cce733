/* The web page's files, built into the binary. They hold no secret and need no key. */
#pragma once

#include <stddef.h>

/* Send this with every file as Content-Security-Policy. */
#define WEB_CONTENT_SECURITY_POLICY                                                                \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

struct web_file {
    const char *path; /* Of the URL: "/" or "/page/NAME". */
    const char *content_type;
    const char *bytes;
    size_t length;
};

extern const struct web_file web_files[]; /* Ends with a NULL path. */

/* NULL unless `path` is exactly a file's. The result lasts for ever. */
const struct web_file *web_file_find(const char *path);

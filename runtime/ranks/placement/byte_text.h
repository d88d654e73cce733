/* A number of bytes as people read it, in decimal units. */
#pragma once

#include <stdint.h>
#include <stdio.h>

struct byte_text {
    char text[32];
};

static inline struct byte_text byte_text(uint64_t bytes)
{
    struct byte_text written;
    if (bytes >= 1000000000)
        (void)snprintf(written.text, sizeof written.text, "%.2f GB", (double)bytes / 1e9);
    else
        (void)snprintf(written.text, sizeof written.text, "%.1f MB", (double)bytes / 1e6);
    return written;
}

/* Lives until the end of the full expression, so it suits an argument of printf. */
#define BYTE_TEXT(bytes) (byte_text(bytes).text)

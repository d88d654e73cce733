/* Looking for markers in text that is still arriving. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define REPLY_SPACE " \t\r\n"

enum scan_status {
    SCAN_INCOMPLETE,
    SCAN_COMPLETE,
    SCAN_BROKEN,
};

struct span {
    const char *bytes;
    size_t length;
};

static inline struct span span_from(struct span text, size_t start)
{
    return (struct span){text.bytes + start, text.length - start};
}

bool span_is(struct span text, const char *expected);
/* How many of the first bytes are among `bytes`. */
size_t span_count(struct span text, const char *bytes);

/* Complete if `text` starts with the marker, incomplete if it still may. */
enum scan_status match_marker(struct span text, const char *marker, bool is_final);
/* Moves `at` on to where the marker stands or may yet stand, or to the end. True if it stands. */
bool find_marker(struct span text, size_t *at, const char *marker, bool is_final);

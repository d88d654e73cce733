/* Finds stop strings in text that arrives in pieces, in time linear in the text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/scoped.h"
#include "runtime/engine/request/request_spec.h"

struct stop_matcher; /* Never changes. A text's progress is one number for each string. */

/* Copies the strings, which have at most MAX_STOP_STRING_BYTES. NULL when memory runs out. */
struct stop_matcher *stop_matcher_new(const struct stop_string *strings, size_t count);
void stop_matcher_free(struct stop_matcher *matcher); /* Accepts NULL. */
DEFINE_SCOPED(stop_matcher)

/* The memory that a matcher takes for these strings. */
size_t stop_matcher_bytes(const struct stop_string *strings, size_t count);

struct stop_match {
    bool found;
    uint32_t index; /* Of the string found. */
    size_t end;     /* In the piece. Its length if nothing was found. */
    size_t length;  /* Of the string found, or else of the longest that may be beginning. */
};

/* Reads up to the first place where a string ends; of several there, the longest counts. So the
 * match does not depend on how the text is cut. Unless `armed`, it passes over matches.
 * `progress` starts as zeros. */
struct stop_match stop_matcher_feed(const struct stop_matcher *matcher, uint16_t *progress,
                                    const char *piece, size_t length, bool armed);

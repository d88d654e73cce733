/* How models mark their reasoning, and where in a reply it ends. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum reasoning_format {
    REASONING_THINK,
    REASONING_MISTRAL,
    REASONING_GEMMA4,
    REASONING_HARMONY,
    REASONING_FORMAT_COUNT,
};

struct reasoning_markers {
    const char *open;
    const char *opening; /* `open` and all that must follow it. */
    const char *close;
    const char *header_end; /* If the answer has a header too, what ends it. Or NULL. */
};

extern const struct reasoning_markers reasoning_markers[REASONING_FORMAT_COUNT];

enum reasoning_stage {
    REASONING_OVER, /* The answer has begun. */
    REASONING_MAY_OPEN,
    REASONING_OPEN,
    REASONING_IN_HEADER,
    REASONING_JUST_CLOSED, /* White space is still the marker's. */
};

/* Follows a reply's text, for the engine, which cannot wait for the parser. It is a function of
 * the tokens so far. A plain value: start it with the first three, or as {0} for no reasoning. */
struct reasoning_tracker {
    const struct reasoning_markers *markers;
    enum reasoning_stage stage;
    bool may_follow_space;

    uint32_t token_count; /* Of those between the markers. */
    uint8_t matched;
    uint8_t header_matched;
    size_t undecided_bytes;
};

/* Takes one token's text. Returns how many of the last bytes so far are newly known to be the
 * answer's: more than `length` if they had looked like the opening marker. */
size_t reasoning_tracker_feed(struct reasoning_tracker *tracker, const char *text, size_t length,
                              bool is_last);

/* One of a reply's answers, of which each prompt has `n`. A format gathers in it what it has not
 * written yet: a token's worth for a stream, and all for a plain reply. So the two always agree. */
#pragma once

#include <stdint.h>

#include "base/rope.h"
#include "runtime/engine/request/events.h"
#include "runtime/engine/request/request_spec.h"

enum {
    ANSWER_MAX_PARTS = 6
};

struct answer {
    size_t prompt;
    uint32_t index;                        /* Among all of the reply's. */
    uint32_t call_count;                   /* So far. */
    enum finish_reason finish;             /* Set before its last REPLY_TOKEN. */
    const struct stop_string *stop_string; /* With it, the one that ended the answer, or NULL. */
    bool written;                          /* Its parts have been cleared before. */
    /* The format decides what each is for. They count against the limits on a reply's memory. */
    struct buffer parts[ANSWER_MAX_PARTS];
    /* What comes before each part when it is first written: the scores of the prompt, which all of
     * its answers share. An entry may be NULL. */
    struct shared_buffer *const *openings;
};

/* Empties the first `count` parts, once they are written. A failed allocation stays on record. */
void answer_clear(struct answer *answer, size_t count);
size_t answer_held_bytes(const struct answer *answer);
bool answer_check(const struct answer *answer, struct error *err);
void answer_release(struct answer *answer);

/* For a part that holds the elements of a JSON list. */
struct buffer *answer_next_element(struct answer *answer, size_t part);
/* Appends "name":[...]. */
void answer_write_list(const struct answer *answer, size_t part, const char *name,
                       struct buffer *out);
/* The same, with the part's opening, for a part that is cleared next. Long ones are not copied. */
void answer_give_list(struct answer *answer, size_t part, const char *name, struct rope *out);

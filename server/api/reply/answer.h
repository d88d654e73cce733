/* One of a reply's answers, of which each prompt has `n`. A format gathers in it what it has not
 * written yet: a token's worth for a stream, and all for a plain reply. So the two always agree. */
#pragma once

#include <stdint.h>

#include "base/base64.h"
#include "base/rope.h"
#include "runtime/engine/request/events.h"
#include "runtime/engine/request/request_spec.h"

enum {
    ANSWER_EXPERTS = 7, /* The parts before it are the format's. */
    ANSWER_MAX_PARTS,
};

/* Its bytes are those of the first rope, and then those of the second. */
struct answer_part {
    struct rope spilled;
    struct rope recent; /* Formats append to this. */
    /* Not held against the limit on one reply, which counts text once and as it was generated. */
    size_t uncounted_bytes;
};

/* The tokens up to `end`, since the span before, came from these weights. */
struct weights_span {
    uint64_t weights;
    uint32_t end;
};

/* What routed_experts.c has gathered. */
struct answer_experts {
    struct base64_stream text;
    uint32_t row_count;
    bool is_whole; /* None of the prompt's are missing. */
};

struct answer {
    size_t prompt;
    uint32_t index;                        /* Among all of the reply's. */
    uint32_t call_count;                   /* So far. */
    enum finish_reason finish;             /* Set before its last REPLY_TOKEN. */
    const struct stop_string *stop_string; /* With it, the one that ended the answer, or NULL. */
    int32_t stop_token;                    /* Or the token, or NO_TOKEN. */
    bool written;                          /* Its parts have been cleared before. */
    /* The format decides what each is for. They count against the limits on a reply's size. */
    struct answer_part parts[ANSWER_MAX_PARTS];
    /* What comes before each part when it is first written: the scores of the prompt, which all of
     * its answers share. */
    struct answer_part *openings;
    struct answer_experts experts;
    /* Kept only by a server whose weights can change. */
    struct weights_span *spans;
    size_t span_count;
    size_t span_capacity;
};

static inline size_t answer_part_length(const struct answer_part *part)
{
    return rope_length(&part->spilled) + rope_length(&part->recent);
}

/* Both are for what has been written. A failed allocation stays on record. */
void answer_clear_part(struct answer *answer, size_t part);
void answer_clear(struct answer *answer, size_t count); /* Its first `count` parts. */
size_t answer_held_bytes(const struct answer *answer);  /* In memory or spilled. */
size_t answer_uncounted_bytes(const struct answer *answer);
bool answer_check(const struct answer *answer, struct error *err);
void answer_release(struct answer *answer);
void answer_release_but_experts(struct answer *answer);

bool answer_count_token(struct answer *answer, uint64_t weights,
                        struct error *err); /* In its spans. */

/* Appends a part as it is. Long ones are not copied. */
void answer_write_part(struct answer *answer, size_t part, struct rope *out);
void answer_write_joined(struct answer *answer, size_t part,
                         struct rope *out); /* After its opening. */

/* For a part that holds the inside of a JSON string. The text must be whole characters. */
void answer_add_text(struct answer *answer, size_t part, const char *text, size_t length);
void answer_write_string(struct answer *answer, size_t part, struct rope *out);

/* For a part that holds the elements of a JSON list. */
struct buffer *answer_next_element(struct answer *answer, size_t part);
/* Appends "name":[...], with the part's opening alone. */
void answer_write_opening(struct answer *answer, size_t part, const char *name, struct rope *out);
/* Appends "name":[...], with the part's opening unless the answer has been written before. */
void answer_write_list(struct answer *answer, size_t part, const char *name, struct rope *out);

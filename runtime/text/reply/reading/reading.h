/* What the parser of one reply holds, whichever way its format divides the text. */
#pragma once

#include "runtime/text/reply/reading/call_reader.h"
#include "runtime/text/reply/reading/delivery.h"
#include "runtime/text/reply/reading/reasoning.h"

struct reading;

/* Reads what it can, and returns whether it moved on to another stage. */
typedef bool reading_stage(struct reading *reading);

/* How a format's calls stand in a reply's text. */
struct call_markup {
    const char *open;
    const char *close; /* Or NULL. */
    call_step *first_step;
    bool may_be_bare; /* An object at the start, or after a call, needs no marker. */
};

/* For a format whose reply is a series of messages, each with a header. */
struct message_reading {
    /* Which markers' tokens have come, ahead of their text or with it: an index in each byte. */
    struct buffer markers_due;
    unsigned markers_as_text; /* A bit for each that the tokenizer has no token for. */
    int last_marker;
    bool has_channel;
    enum reply_delta_kind kind;
    struct buffer recipient;
};

struct reading {
    const struct call_markup *calls;
    const struct reasoning_markers *reasoning;
    const json_t *argument_types;
    bool reads_calls;
    bool must_call; /* Then what is cut off is markup, and never content. */
    bool starts_in_reasoning;

    reading_stage *stage;
    struct buffer pending; /* Not yet understood, from `consumed` on. */
    size_t consumed;
    size_t searched; /* No reasoning closes before this place in `pending`. */
    bool is_final;
    bool was_cut_off; /* The reply has ended, but not by the model's will. */

    struct call_reader reader;
    struct message_reading message;
    struct delivery delivery;
    struct error failure;
};

static inline bool move_to(struct reading *reading, reading_stage *stage)
{
    reading->stage = stage;
    return true;
}

static inline struct span unread(const struct reading *reading)
{
    return span_from((struct span){buffer_string(&reading->pending), reading->pending.length},
                     reading->consumed);
}

/* Consumes bytes as reasoning or content. */
static inline void pass_on(struct reading *reading, enum reply_delta_kind kind, size_t length)
{
    deliver_text(&reading->delivery, kind, (struct span){unread(reading).bytes, length});
    reading->consumed += length;
}

/* Advances the reader through so many of the unread bytes. Broken if memory runs out. */
static inline enum scan_status advance_reader(struct reading *reading, size_t length, bool is_final)
{
    enum scan_status status = call_reader_advance(
        &reading->reader, (struct span){unread(reading).bytes, length}, is_final);
    return call_reader_check(&reading->reader, &reading->failure) ? status : SCAN_BROKEN;
}

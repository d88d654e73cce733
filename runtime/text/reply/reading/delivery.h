/* Hands a reply's text and calls to the parser's caller, as deltas. */
#pragma once

#include "base/buffer.h"
#include "runtime/text/reply/reading/call_reader.h"
#include "runtime/text/reply/reading/reply_delta.h"

enum {
    CALL_ID_BYTES = 32
};

/* Starts with the first five. */
struct delivery {
    reply_delta_callback *on_delta;
    void *context;
    bool streams_calls;  /* Else a call waits until all that its marker opened has parsed. */
    bool parallel_calls; /* Else those after the first are dropped. */
    bool short_ids;

    /* White space at the edges of reasoning and of calls belongs to the markers. */
    struct buffer held_space;
    bool drops_leading_space;
    bool has_content;

    uint32_t call_count;
    bool call_is_open;
    char call_id[CALL_ID_BYTES];
    size_t drafts_closed; /* Of the present reader's. */
    size_t arguments_sent;
    bool lacks_id;
};

void delivery_release(struct delivery *delivery);
bool delivery_check(const struct delivery *delivery, struct error *err);

/* Delivers reasoning or content, but holds back the white space at its end. */
void deliver_text(struct delivery *delivery, enum reply_delta_kind kind, struct span text);
void deliver_held_space(struct delivery *delivery, enum reply_delta_kind kind);
/* Drops the white space on both sides of a marker. */
void delivery_cross_marker(struct delivery *delivery);

/* Delivers what is ready of the reader's drafts, given what it last said. If that is neither
 * complete nor final, or it is broken, a call may be left open. */
void deliver_drafts(struct delivery *delivery, const struct call_reader *reader,
                    enum scan_status status);
/* For a call that was left open and cannot be mended: adds text as it stands, or closes it. */
void deliver_arguments(struct delivery *delivery, const struct call_reader *reader,
                       struct span text);
void deliver_broken_close(struct delivery *delivery, const struct call_reader *reader);
/* Ends the reader's part, and releases it. */
void delivery_end_drafts(struct delivery *delivery, struct call_reader *reader);

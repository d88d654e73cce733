/* Reads the tool calls that follow one marker, as their text arrives.
 *
 * A format's reading is a list of steps. Each reads on from `read`, and no decision is made before
 * the text that it depends on is there. So the drafts, and the place where reading stops, are the
 * same wherever the text is split. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "runtime/text/reply/reading/json_scanner.h"
#include "runtime/text/reply/reading/reply_delta.h"
#include "runtime/text/reply/reading/scan.h"

struct call_draft {
    size_t start;            /* Of its text. */
    struct buffer name;      /* Empty until it is whole. */
    struct buffer arguments; /* The beginning of a JSON object. */
    bool has_all_arguments;
};

struct call_reader;

/* Complete means that the step is done, and `next` is what to do now, or NULL after the last. */
typedef enum scan_status call_step(struct call_reader *reader);

/* Starts with the first three. Offsets count from the first byte of the marker. */
struct call_reader {
    call_step *next;
    size_t read;
    const json_t *argument_types; /* From a tool's name to the types of its properties. */

    struct span text;
    bool is_final;
    struct call_draft *drafts;
    size_t draft_count;
    size_t draft_capacity;
    bool lacks_memory;

    /* For the steps. */
    call_step *after;    /* Where shared steps return to. */
    const void *dialect; /* What they are told of the format. */
    size_t mark;
    unsigned value_types;
    bool holds_value; /* The arguments from `value_at` on may be taken back. */
    size_t value_at;
    struct buffer key;
    struct buffer value;
    struct json_scanner scanner;
};

void call_reader_release(struct call_reader *reader); /* Leaves it as {0}. */

/* `text` is all so far; only its new bytes are read. If it is final and the result is incomplete,
 * the calls were cut off. */
enum scan_status call_reader_advance(struct call_reader *reader, struct span text, bool is_final);
/* How much of a draft's arguments can no longer change. */
size_t call_reader_settled(const struct call_reader *reader, size_t index);
bool call_reader_check(const struct call_reader *reader, struct error *err);

/* The rest is for steps. */

static inline enum scan_status go_on(struct call_reader *reader, call_step *next)
{
    reader->next = next;
    return SCAN_COMPLETE;
}

/* Goes on if the status is complete, and else returns it. */
static inline enum scan_status go_on_if(struct call_reader *reader, enum scan_status status,
                                        call_step *next)
{
    return status == SCAN_COMPLETE ? go_on(reader, next) : status;
}

static inline struct call_draft *current_draft(struct call_reader *reader)
{
    return &reader->drafts[reader->draft_count - 1];
}

/* Adds a draft that starts here. Broken if memory runs out. */
enum scan_status begin_draft(struct call_reader *reader, call_step *next);
/* Passes white space, and returns whether a byte follows. */
bool skip_space(struct call_reader *reader);
/* Passes white space, and the marker if it is there. */
enum scan_status take_marker(struct call_reader *reader, const char *marker);
/* The same for the marker after a sound call, which a stop string or the last token may cut off. */
enum scan_status take_last_marker(struct call_reader *reader, const char *marker);
/* Names the draft with the bytes up to white space or one of `enders`. */
enum scan_status take_name(struct call_reader *reader, const char *enders);
/* Reads a whole JSON object as the draft's arguments. See json_scanner for `raw_quote`. */
enum scan_status read_json_arguments(struct call_reader *reader, const char *raw_quote,
                                     call_step *after);

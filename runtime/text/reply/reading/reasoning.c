#include "runtime/text/reply/reading/reasoning.h"

#include "base/ascii.h"
#include "runtime/text/reply/reading/scan.h"

const struct reasoning_markers reasoning_markers[REASONING_FORMAT_COUNT] = {
    [REASONING_THINK] = {"<think>", "<think>", .close = "</think>"},
    [REASONING_MISTRAL] = {"[THINK]", "[THINK]", .close = "[/THINK]"},
    [REASONING_GEMMA4] = {"<|channel>", "<|channel>thought", .close = "<channel|>"},
    [REASONING_HARMONY] = {"<|channel|>", "<|channel|>analysis<|message|>", "<|end|>",
                           "<|message|>"},
};

/* Returns whether the byte completes the marker. */
static bool search(const char *marker, uint8_t *matched, char byte)
{
    *matched = marker[*matched] == byte ? *matched + 1 : marker[0] == byte;
    return marker[*matched] == '\0';
}

static void enter(struct reasoning_tracker *tracker, enum reasoning_stage stage)
{
    tracker->stage = stage;
    tracker->matched = 0;
    tracker->header_matched = 0;
    tracker->undecided_bytes = 0;
}

/* Each of these returns false for a byte that it leaves to the next stage. */
static bool read_opening(struct reasoning_tracker *tracker, char byte)
{
    const struct reasoning_markers *markers = tracker->markers;
    if (tracker->matched == 0 && tracker->may_follow_space && byte_is_one_of(byte, REPLY_SPACE)) {
        tracker->undecided_bytes++;
        return true;
    }
    if (markers->opening[tracker->matched] == byte) {
        tracker->undecided_bytes++;
        if (markers->opening[++tracker->matched] == '\0')
            enter(tracker, REASONING_OPEN);
        return true;
    }
    if (markers->header_end && tracker->matched >= strlen(markers->open))
        enter(tracker, REASONING_IN_HEADER);
    else
        tracker->stage = REASONING_OVER;
    return false;
}

static bool read_byte(struct reasoning_tracker *tracker, char byte, bool *has_reasoning)
{
    const struct reasoning_markers *markers = tracker->markers;
    switch (tracker->stage) {
    case REASONING_MAY_OPEN:
        return read_opening(tracker, byte);
    case REASONING_OPEN:
        *has_reasoning |= markers->close[tracker->matched] != byte;
        if (search(markers->close, &tracker->matched, byte))
            enter(tracker, markers->header_end ? REASONING_IN_HEADER : REASONING_JUST_CLOSED);
        return true;
    case REASONING_IN_HEADER:
        if (search(markers->opening, &tracker->matched, byte))
            enter(tracker, REASONING_OPEN);
        else if (search(markers->header_end, &tracker->header_matched, byte))
            enter(tracker, REASONING_OVER);
        return true;
    default:
        if (byte_is_one_of(byte, REPLY_SPACE))
            return true;
        enter(tracker, REASONING_OVER);
        return false;
    }
}

size_t reasoning_tracker_feed(struct reasoning_tracker *tracker, const char *text, size_t length,
                              bool is_last)
{
    bool was_open = tracker->stage == REASONING_OPEN;
    bool has_reasoning = false;
    size_t at = 0;
    while (at < length && tracker->stage != REASONING_OVER)
        at += read_byte(tracker, text[at], &has_reasoning);
    bool is_mere_end = is_last && length == 0;
    tracker->token_count +=
        has_reasoning || (was_open && tracker->stage == REASONING_OPEN && !is_mere_end);

    if (is_last && tracker->stage == REASONING_MAY_OPEN)
        tracker->stage = REASONING_OVER;
    if (tracker->stage != REASONING_OVER)
        return 0;
    size_t answer_bytes = tracker->undecided_bytes + length - at;
    tracker->undecided_bytes = 0;
    return answer_bytes;
}

#include "runtime/text/reply/reading/marked_reply.h"

#include <string.h>

#include "base/arithmetic.h"

static reading_stage read_reasoning;
static reading_stage read_content;

/* Whether the beginning of a marker is mere text, now that nothing more will come. */
static bool gives_up_markers(const struct reading *reading)
{
    return reading->is_final && !reading->must_call;
}

static void hold_space(struct reading *reading)
{
    size_t length = span_count(unread(reading), REPLY_SPACE);
    buffer_append(&reading->delivery.held_space, unread(reading).bytes, length);
    reading->consumed += length;
}

static bool cross_marker(struct reading *reading, const char *marker, reading_stage *next)
{
    reading->consumed += strlen(marker);
    delivery_cross_marker(&reading->delivery);
    return move_to(reading, next);
}

static bool start_call(struct reading *reading, const char *marker, reading_stage *stage)
{
    reading->reader = (struct call_reader){.next = reading->calls->first_step,
                                           .read = strlen(marker),
                                           .argument_types = reading->argument_types};
    return move_to(reading, stage);
}

static bool end_call(struct reading *reading, size_t length, reading_stage *next)
{
    reading->consumed += length;
    delivery_end_drafts(&reading->delivery, &reading->reader);
    return move_to(reading, next);
}

/* What was read is text after all. The last marker in it may yet open a call; to try each of them
 * would take quadratic time. */
static bool give_up_call(struct reading *reading, enum scan_status status,
                         enum reply_delta_kind kind, reading_stage *next)
{
    struct span text = unread(reading);
    if (status != SCAN_INCOMPLETE)
        text.length = reading->reader.read;
    size_t last = 1;
    for (size_t at = 1; find_marker(text, &at, reading->calls->open, true); at++)
        last = at;
    pass_on(reading, kind, last);
    return end_call(reading, 0, next);
}

/* The rest of a call that has begun to stream joins its arguments, so that nothing is lost. */
static bool read_broken_call(struct reading *reading)
{
    const char *close = reading->calls->close;
    struct span text = unread(reading);
    size_t at = 0;
    bool ends = find_marker(text, &at, close ? close : reading->calls->open, reading->is_final);
    deliver_arguments(&reading->delivery, &reading->reader, (struct span){text.bytes, at});
    reading->consumed += at;
    if (!ends && !reading->is_final)
        return false;
    deliver_broken_close(&reading->delivery, &reading->reader);
    return end_call(reading, ends && close ? strlen(close) : 0, read_content);
}

static bool read_call(struct reading *reading)
{
    const struct call_reader *reader = &reading->reader;
    struct delivery *delivery = &reading->delivery;
    enum scan_status status = advance_reader(reading, unread(reading).length, reading->is_final);
    deliver_drafts(delivery, reader, status);
    bool is_cut = status == SCAN_INCOMPLETE;
    if (is_cut && !reading->is_final)
        return false;

    size_t read = is_cut ? unread(reading).length : reader->read;
    if (delivery->call_is_open) {
        reading->consumed += read;
        return move_to(reading, read_broken_call);
    }
    if (status == SCAN_COMPLETE || (is_cut && reading->must_call))
        return end_call(reading, read, read_marked_answer);
    if (delivery->drafts_closed == 0)
        return give_up_call(reading, status, REPLY_DELTA_CONTENT, read_content);
    if (delivery->drafts_closed < reader->draft_count)
        read = reader->drafts[delivery->drafts_closed].start;
    return end_call(reading, read, read_content);
}

static bool read_content(struct reading *reading)
{
    struct span text = unread(reading);
    size_t at = reading->reads_calls ? 0 : text.length;
    bool calls = find_marker(text, &at, reading->calls->open, gives_up_markers(reading));
    pass_on(reading, REPLY_DELTA_CONTENT, at);
    if (calls)
        return start_call(reading, reading->calls->open, read_call);
    if (!reading->reads_calls || (gives_up_markers(reading) && reading->delivery.call_count == 0))
        deliver_held_space(&reading->delivery, REPLY_DELTA_CONTENT);
    return false;
}

bool read_marked_answer(struct reading *reading)
{
    if (!reading->reads_calls || !reading->calls->may_be_bare)
        return move_to(reading, read_content);
    if (reading->delivery.call_count > 0)
        reading->consumed += span_count(unread(reading), REPLY_SPACE ";,");
    hold_space(reading);
    if (unread(reading).length == 0 && !reading->is_final)
        return false;
    if (unread(reading).bytes[0] == '{')
        return start_call(reading, "", read_call);
    return move_to(reading, read_content);
}

/* Sets `at` to where in the unread text the closing marker stands, or may yet. */
static bool find_reasoning_close(struct reading *reading, size_t *at)
{
    *at = MAX(reading->searched, reading->consumed) - reading->consumed;
    bool closes = find_marker(unread(reading), at, reading->reasoning->close, reading->is_final);
    reading->searched = reading->consumed + *at;
    return closes;
}

/* It is a call only if the model ends its reply without closing the reasoning. */
static bool read_call_in_reasoning(struct reading *reading)
{
    size_t close_at;
    if (find_reasoning_close(reading, &close_at))
        return end_call(reading, 0, read_reasoning);
    enum scan_status status = advance_reader(reading, unread(reading).length, reading->is_final);
    if (status != SCAN_BROKEN && !reading->is_final)
        return false;
    if (status != SCAN_COMPLETE || reading->was_cut_off)
        return give_up_call(reading, status, REPLY_DELTA_REASONING, read_reasoning);
    deliver_drafts(&reading->delivery, &reading->reader, status);
    return end_call(reading, reading->reader.read, read_reasoning);
}

static bool read_reasoning(struct reading *reading)
{
    size_t close_at;
    if (find_reasoning_close(reading, &close_at)) {
        pass_on(reading, REPLY_DELTA_REASONING, close_at);
        return cross_marker(reading, reading->reasoning->close, read_marked_answer);
    }
    size_t call_at = reading->reads_calls ? 0 : unread(reading).length;
    bool calls = find_marker(unread(reading), &call_at, reading->calls->open, reading->is_final);
    pass_on(reading, REPLY_DELTA_REASONING, MIN(close_at, call_at));
    return calls && start_call(reading, reading->calls->open, read_call_in_reasoning);
}

bool read_marked_reply(struct reading *reading)
{
    const char *opening = reading->reasoning->opening;
    if (reading->starts_in_reasoning)
        reading->consumed += span_count(unread(reading), "\r\n");
    else
        hold_space(reading);
    enum scan_status status = match_marker(unread(reading), opening, gives_up_markers(reading));
    if (status == SCAN_COMPLETE)
        return cross_marker(reading, opening, read_reasoning);
    return status == SCAN_BROKEN &&
           move_to(reading, reading->starts_in_reasoning ? read_reasoning : read_marked_answer);
}

#include "runtime/text/reply/reading/delivery.h"

#include <openssl/rand.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/ascii.h"

enum {
    ID_LETTERS = 24,
    SHORT_ID_LETTERS = 9,
    MOST_HELD_SPACE = 16 << 10,
};

void delivery_release(struct delivery *delivery)
{
    buffer_release(&delivery->held_space);
}

bool delivery_check(const struct delivery *delivery, struct error *err)
{
    if (delivery->lacks_id)
        return error_set(err, ERROR_SYSTEM, "cannot draw an id for a tool call");
    return buffer_check(&delivery->held_space, err);
}

static void send_text(struct delivery *delivery, enum reply_delta_kind kind, struct span text)
{
    if (text.length == 0)
        return;
    delivery->has_content |= kind == REPLY_DELTA_CONTENT;
    delivery->on_delta(delivery->context,
                       &(struct reply_delta){kind, .text = text.bytes, .length = text.length});
}

void deliver_held_space(struct delivery *delivery, enum reply_delta_kind kind)
{
    struct buffer *held = &delivery->held_space;
    if (!delivery->drops_leading_space)
        send_text(delivery, kind, (struct span){held->data, held->length});
    buffer_truncate(held, 0);
}

/* A longer run goes out in whole lengths, which are the same wherever the text was split. */
static void hold_space(struct delivery *delivery, enum reply_delta_kind kind, struct span space)
{
    struct buffer *held = &delivery->held_space;
    while (space.length > 0 && !held->failed) {
        size_t taken = MIN(space.length, MOST_HELD_SPACE - held->length);
        buffer_append(held, space.bytes, taken);
        space = span_from(space, taken);
        if (held->length == MOST_HELD_SPACE)
            deliver_held_space(delivery, kind);
    }
}

void deliver_text(struct delivery *delivery, enum reply_delta_kind kind, struct span text)
{
    const char *space = kind == REPLY_DELTA_REASONING ? "\r\n" : REPLY_SPACE;
    size_t end = text.length;
    while (end > 0 && byte_is_one_of(text.bytes[end - 1], space))
        end--;
    if (end > 0) {
        size_t start = delivery->drops_leading_space ? span_count(text, space) : 0;
        deliver_held_space(delivery, kind);
        send_text(delivery, kind, (struct span){text.bytes + start, end - start});
        delivery->drops_leading_space = false;
    }
    hold_space(delivery, kind, span_from(text, end));
}

void delivery_cross_marker(struct delivery *delivery)
{
    delivery->drops_leading_space = true;
    buffer_truncate(&delivery->held_space, 0);
}

static void draw_id(struct delivery *delivery)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    uint8_t random[ID_LETTERS] = {0};
    delivery->lacks_id |= RAND_bytes(random, sizeof random) != 1;
    char *end = stpcpy(delivery->call_id, delivery->short_ids ? "" : "call_");
    for (size_t i = 0; i < (delivery->short_ids ? SHORT_ID_LETTERS : ID_LETTERS); i++)
        *end++ = letters[random[i] % strlen(letters)];
    *end = '\0';
}

/* A delta of the draft that is open. */
static void send_call(struct delivery *delivery, const struct call_reader *reader,
                      struct reply_delta delta)
{
    if (delivery->call_count > 1 && !delivery->parallel_calls)
        return;
    delta.call_index = delivery->call_count - 1;
    delta.call_id = delivery->call_id;
    delta.call_name = reader->drafts[delivery->drafts_closed].name.data;
    delivery->on_delta(delivery->context, &delta);
}

void deliver_arguments(struct delivery *delivery, const struct call_reader *reader,
                       struct span text)
{
    if (text.length > 0)
        send_call(delivery, reader,
                  (struct reply_delta){REPLY_DELTA_ARGUMENTS, text.bytes, .length = text.length});
}

static void open_call(struct delivery *delivery, const struct call_reader *reader)
{
    draw_id(delivery);
    delivery->call_count++;
    delivery->call_is_open = true;
    delivery->arguments_sent = 0;
    delivery->drops_leading_space = !delivery->has_content;
    send_call(delivery, reader, (struct reply_delta){.kind = REPLY_DELTA_CALL_OPEN});
}

static void close_call(struct delivery *delivery, const struct call_reader *reader, bool is_broken)
{
    send_call(delivery, reader,
              (struct reply_delta){REPLY_DELTA_CALL_CLOSE, .call_is_broken = is_broken});
    delivery->call_is_open = false;
    delivery->drafts_closed++;
}

void deliver_broken_close(struct delivery *delivery, const struct call_reader *reader)
{
    close_call(delivery, reader, true);
}

void deliver_drafts(struct delivery *delivery, const struct call_reader *reader,
                    enum scan_status status)
{
    bool is_over = status != SCAN_INCOMPLETE || reader->is_final;
    if (status != SCAN_COMPLETE && !delivery->streams_calls)
        return;
    while (delivery->drafts_closed < reader->draft_count) {
        const struct call_draft *draft = &reader->drafts[delivery->drafts_closed];
        if (draft->name.length == 0 || draft->arguments.length == 0)
            return;
        if (!delivery->call_is_open)
            open_call(delivery, reader);
        size_t settled = is_over ? draft->arguments.length
                                 : call_reader_settled(reader, delivery->drafts_closed);
        struct span arguments = {draft->arguments.data, settled};
        deliver_arguments(delivery, reader, span_from(arguments, delivery->arguments_sent));
        delivery->arguments_sent = settled;
        if (!draft->has_all_arguments)
            return;
        close_call(delivery, reader, false);
    }
}

void delivery_end_drafts(struct delivery *delivery, struct call_reader *reader)
{
    delivery->drafts_closed = 0;
    call_reader_release(reader);
}

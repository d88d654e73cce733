#include "runtime/text/reply/reply_parser.h"

#include "base/arithmetic.h"
#include "runtime/text/reply/formats/row.h"
#include "runtime/text/reply/reading/marked_reply.h"

struct reply_parser {
    struct reading reading;
    const int32_t *marker_ids; /* For a reader that sees tokens, or NULL. */
};

static reading_stage *first_stage(const struct reply_rules *rules)
{
    const struct tool_format_row *row = tool_format_row(rules->format.tools);
    if (rules->thinking == CHAT_THINKING_OVER)
        return row->read_answer ? row->read_answer : read_marked_answer;
    return row->read_reply ? row->read_reply : read_marked_reply;
}

struct reply_parser *reply_parser_new(const struct reply_rules *rules,
                                      reply_delta_callback *on_delta, void *context,
                                      struct error *err)
{
    struct reply_parser *parser = calloc(1, sizeof *parser);
    if (!parser) {
        error_out_of_memory(err);
        return NULL;
    }
    const struct tool_format_row *row = tool_format_row(rules->format.tools);
    parser->reading = (struct reading){
        .calls = &row->calls,
        .reasoning = &reasoning_markers[rules->format.reasoning],
        .argument_types = rules->argument_types,
        .reads_calls = rules->choice != TOOL_CHOICE_NONE,
        .must_call = reply_rules_must_call(rules),
        .starts_in_reasoning = rules->thinking == CHAT_THINKING_OPEN,
        .stage = first_stage(rules),
        .delivery =
            {
                .on_delta = on_delta,
                .context = context,
                .streams_calls = !rules->whole_calls,
                .parallel_calls = rules->parallel_calls,
                .short_ids = row->has_short_ids,
            },
    };
    if (row->read_reply)
        parser->marker_ids = rules->format.other_marker_ids;
    for (size_t i = 0; parser->marker_ids && i < MAX_OTHER_MARKERS; i++)
        parser->reading.message.markers_as_text |= (parser->marker_ids[i] == NO_TOKEN ? 1U : 0)
                                                   << i;
    return parser;
}

void reply_parser_free(struct reply_parser *parser)
{
    if (!parser)
        return;
    struct reading *reading = &parser->reading;
    buffer_release(&reading->pending);
    buffer_release(&reading->message.markers_due);
    buffer_release(&reading->message.recipient);
    call_reader_release(&reading->reader);
    delivery_release(&reading->delivery);
    free(parser);
}

static bool read_pending(struct reading *reading, struct error *err)
{
    while (reading->failure.code == ERROR_NONE && reading->stage(reading))
        continue;
    if (reading->consumed > 0)
        buffer_drop_front(&reading->pending, reading->consumed);
    reading->searched -= MIN(reading->searched, reading->consumed);
    reading->consumed = 0;
    if (reading->failure.code != ERROR_NONE) {
        *err = reading->failure;
        return false;
    }
    return buffer_check(&reading->pending, err) && delivery_check(&reading->delivery, err) &&
           buffer_check(&reading->message.markers_due, err) &&
           buffer_check(&reading->message.recipient, err);
}

bool reply_parser_feed(struct reply_parser *parser, int32_t token, const char *text, size_t length,
                       struct error *err)
{
    for (size_t i = 0; parser->marker_ids && token != NO_TOKEN && i < MAX_OTHER_MARKERS; i++) {
        if (parser->marker_ids[i] == token)
            buffer_append_byte(&parser->reading.message.markers_due, (char)i);
    }
    buffer_append(&parser->reading.pending, text, length);
    return read_pending(&parser->reading, err);
}

size_t reply_parser_held_bytes(const struct reply_parser *parser)
{
    if (!parser)
        return 0;
    return parser->reading.pending.capacity + parser->reading.message.recipient.capacity;
}

bool reply_parser_finish(struct reply_parser *parser, bool was_cut_off, struct error *err)
{
    parser->reading.is_final = true;
    parser->reading.was_cut_off = was_cut_off;
    return read_pending(&parser->reading, err);
}

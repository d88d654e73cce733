/* The first byte chooses the format and the second the rules. The rest is a reply, in which the
 * bytes 1 to 7 are the tokens of the format's other markers. Fed whole or a character at a time, it
 * must give the same result, and a call that is not broken must have an object as its arguments. */
#include <string.h>

#include "base/buffer.h"
#include "base/utf8.h"
#include "runtime/text/reply/formats/row.h"
#include "runtime/text/reply/reply_parser.h"

static const char tools_text[] =
    "[{\"function\": {\"name\": \"f\", \"parameters\": {\"properties\": {"
    "\"s\": {\"type\": \"string\"}, \"i\": {\"type\": \"integer\"}, \"l\": {\"type\": \"array\"},"
    "\"e\": {\"type\": [\"string\", \"null\", \"object\"]}}}}}]";

struct outcome {
    struct buffer log;
    struct buffer arguments;
    enum reply_delta_kind last;
    bool call_is_open;
};

static void check_arguments(const struct buffer *arguments)
{
    SCOPED_BUFFER copy = {0};
    size_t at = 0;
    struct span text = {buffer_string(arguments), arguments->length};
    if (json_scanner_read(&(struct json_scanner){0}, text, &at, &copy) != SCAN_COMPLETE &&
        text.length < JSON_SCANNER_MAX_DEPTH)
        abort();
    if (text.bytes[0] != '{' || memcmp(copy.data, text.bytes, copy.length) != 0)
        abort(); /* There was something left to mend. */
}

static void record(void *context, const struct reply_delta *delta)
{
    struct outcome *outcome = context;
    bool has_text = delta->kind <= REPLY_DELTA_ARGUMENTS;
    bool is_within_call =
        delta->kind == REPLY_DELTA_ARGUMENTS || delta->kind == REPLY_DELTA_CALL_CLOSE;
    if (has_text != (delta->length > 0) || is_within_call != outcome->call_is_open ||
        (has_text && !utf8_is_valid(delta->text, delta->length)))
        abort();
    if (delta->kind != outcome->last)
        buffer_printf(&outcome->log, "\n%d %u %s %d:", delta->kind, delta->call_index,
                      delta->call_name ? delta->call_name : "", delta->call_is_broken);
    outcome->last = delta->kind;
    outcome->call_is_open =
        delta->kind == REPLY_DELTA_CALL_OPEN || delta->kind == REPLY_DELTA_ARGUMENTS;
    if (has_text)
        buffer_append(&outcome->log, delta->text, delta->length);
    if (delta->kind == REPLY_DELTA_ARGUMENTS)
        buffer_append(&outcome->arguments, delta->text, delta->length);
    if (delta->kind == REPLY_DELTA_CALL_CLOSE && !delta->call_is_broken)
        check_arguments(&outcome->arguments);
    if (delta->kind == REPLY_DELTA_CALL_CLOSE)
        buffer_release(&outcome->arguments);
}

static const char *marker_of(const struct reply_rules *rules, char byte)
{
    if (byte < 1 || byte > MAX_OTHER_MARKERS)
        return NULL;
    return tool_format_row(rules->format.tools)->other_markers[byte - 1];
}

/* Feeds a marker, or else a character or all up to the next marker. Returns its length. */
static size_t feed(struct reply_parser *parser, const struct reply_rules *rules, struct span text,
                   bool whole)
{
    struct error err;
    const char *marker = marker_of(rules, text.bytes[0]);
    size_t length = utf8_decode(text.bytes, text.length).length;
    while (whole && !marker && length < text.length && !marker_of(rules, text.bytes[length]))
        length++;
    if (!(marker ? reply_parser_feed(parser, text.bytes[0], marker, strlen(marker), &err)
                 : reply_parser_feed(parser, NO_TOKEN, text.bytes, length, &err)))
        abort();
    return length;
}

static struct buffer parse(const struct reply_rules *rules, struct span text, bool whole,
                           bool was_cut_off)
{
    struct outcome outcome = {.last = REPLY_DELTA_CALL_CLOSE};
    struct error err;
    SCOPED(reply_parser) *parser = reply_parser_new(rules, record, &outcome, &err);
    for (size_t at = 0; parser && at < text.length;)
        at += feed(parser, rules, span_from(text, at), whole);
    if (!parser || !reply_parser_finish(parser, was_cut_off, &err) || outcome.call_is_open)
        abort();
    return outcome.log;
}

static struct reply_rules choose_rules(uint8_t format, uint8_t bits)
{
    static json_t *tools;
    struct error err;
    if (!tools)
        tools = json_parse(tools_text, strlen(tools_text), &err);
    struct reply_rules rules = {
        .format.tools = format % 16 % TOOL_FORMAT_COUNT,
        .format.reasoning = format / 16 % 4 % REASONING_HARMONY,
        .thinking = bits % 4 % 3,
        .whole_calls = bits & 4,
    };
    for (int32_t i = 0; i < MAX_OTHER_MARKERS; i++)
        rules.format.other_marker_ids[i] = format & 0x80 ? NO_TOKEN : i + 1;
    if (!reply_rules_read_tools(&rules, tools, NULL, !(bits & 8), &err))
        abort();
    if (bits & 0x80)
        rules.choice = bits & 16 ? TOOL_CHOICE_REQUIRED : TOOL_CHOICE_NONE;
    return rules;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    struct reply_rules rules = choose_rules(data[0], data[1]);
    const char *bytes = (const char *)data + 2;
    struct span text = {bytes, utf8_valid_length(bytes, size - 2)};
    SCOPED_BUFFER a = parse(&rules, text, true, data[1] & 32);
    SCOPED_BUFFER b = parse(&rules, text, false, data[1] & 32);
    if (a.length != b.length || memcmp(buffer_string(&a), buffer_string(&b), a.length) != 0)
        abort();
    reply_rules_release(&rules);
    return 0;
}

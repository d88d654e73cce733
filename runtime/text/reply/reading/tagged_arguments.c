#include "runtime/text/reply/reading/tagged_arguments.h"

#include <ctype.h>
#include <string.h>

#include "base/ascii.h"
#include "runtime/text/grammar/schema/property_types.h"

enum {
    MAX_GAP_BYTES = 16 /* Of white space, when looking past a closing tag. */
};

static enum scan_status between_arguments(struct call_reader *reader);

static struct buffer *arguments_of(struct call_reader *reader)
{
    return &current_draft(reader)->arguments;
}

/* A file's text may hold the closing tag, which therefore counts only before the next tag. */
static enum scan_status match_value_close(const struct call_reader *reader, size_t at)
{
    const struct argument_tags *tags = reader->dialect;
    enum scan_status status = match_marker(span_from(reader->text, at), tags->value_close, false);
    if (status != SCAN_COMPLETE)
        return status;
    struct span rest = span_from(reader->text, at + strlen(tags->value_close));
    size_t gap = span_count(rest, REPLY_SPACE);
    if (gap > MAX_GAP_BYTES)
        return SCAN_COMPLETE;
    status = match_marker(span_from(rest, gap), tags->key_open, false);
    if (status != SCAN_COMPLETE) {
        enum scan_status end = match_marker(span_from(rest, gap), tags->end, false);
        status = end == SCAN_BROKEN ? status : end;
    }
    return status == SCAN_INCOMPLETE && reader->is_final ? SCAN_COMPLETE : status;
}

static enum scan_status end_value(struct call_reader *reader, size_t close_at)
{
    const struct argument_tags *tags = reader->dialect;
    reader->read = close_at + strlen(tags->value_close);
    reader->holds_value = false;
    return go_on(reader, between_arguments);
}

static enum scan_status within_string(struct call_reader *reader)
{
    const struct argument_tags *tags = reader->dialect;
    enum scan_status status = SCAN_INCOMPLETE;
    size_t at = reader->read;
    while (find_marker(reader->text, &at, tags->value_close, false) &&
           (status = match_value_close(reader, at)) == SCAN_BROKEN)
        at++;

    struct span text = {reader->text.bytes + reader->read, at - reader->read};
    size_t padding = strlen(tags->padding);
    if (text.length >= padding && span_is(span_from(text, text.length - padding), tags->padding))
        text.length -= padding;
    json_write_escaped(arguments_of(reader), text.bytes, text.length);
    reader->read += text.length;
    if (status != SCAN_COMPLETE)
        return SCAN_INCOMPLETE;
    buffer_append_byte(arguments_of(reader), '"');
    return end_value(reader, at);
}

/* Also where a value that looked like JSON starts again. */
static enum scan_status begin_string(struct call_reader *reader)
{
    buffer_truncate(arguments_of(reader), reader->value_at);
    buffer_append_byte(arguments_of(reader), '"');
    reader->read = reader->mark;
    reader->holds_value = false;
    reader->scanner.holds_comma = false;
    return go_on(reader, within_string);
}

static enum scan_status after_json(struct call_reader *reader)
{
    skip_space(reader);
    enum scan_status status = match_value_close(reader, reader->read);
    if (status == SCAN_COMPLETE)
        return end_value(reader, reader->read);
    return status == SCAN_BROKEN && reader->holds_value ? begin_string(reader) : status;
}

static enum scan_status within_json(struct call_reader *reader)
{
    enum scan_status status =
        json_scanner_read(&reader->scanner, reader->text, &reader->read, arguments_of(reader));
    bool has_failed = status == SCAN_BROKEN || (status == SCAN_INCOMPLETE && reader->is_final);
    if (has_failed && reader->holds_value)
        return begin_string(reader);
    return go_on_if(reader, status, after_json);
}

static unsigned type_that_starts_with(char byte)
{
    if (byte == '[' || byte == '{')
        return byte == '[' ? TYPE_ARRAY : TYPE_OBJECT;
    if (byte == '-' || isdigit((uint8_t)byte))
        return TYPE_NUMBER;
    if (byte_is_one_of(byte, "tTfF"))
        return TYPE_BOOLEAN;
    return byte_is_one_of(byte, "nN") ? TYPE_NULL : 0;
}

static enum scan_status choose_reading(struct call_reader *reader)
{
    unsigned types = reader->value_types;
    if (types == TYPE_STRING)
        return begin_string(reader);
    if (!skip_space(reader))
        return SCAN_INCOMPLETE;
    unsigned type = type_that_starts_with(reader->text.bytes[reader->read]) & types;
    if (types & TYPE_STRING && !type)
        return begin_string(reader);
    /* A list or an object that can be nothing else may be long, and streams. */
    reader->holds_value = types & TYPE_STRING || !(type & (TYPE_ARRAY | TYPE_OBJECT));
    reader->scanner = (struct json_scanner){0};
    return go_on(reader, within_json);
}

static enum scan_status before_padding(struct call_reader *reader)
{
    const struct argument_tags *tags = reader->dialect;
    enum scan_status status =
        match_marker(span_from(reader->text, reader->read), tags->padding, false);
    if (status == SCAN_INCOMPLETE)
        return status;
    if (status == SCAN_COMPLETE)
        reader->read += strlen(tags->padding);
    reader->mark = reader->read;
    reader->value_at = arguments_of(reader)->length;
    return go_on(reader, choose_reading);
}

static enum scan_status before_value(struct call_reader *reader)
{
    const struct argument_tags *tags = reader->dialect;
    enum scan_status status =
        *tags->value_open ? take_marker(reader, tags->value_open) : SCAN_COMPLETE;
    return go_on_if(reader, status, before_padding);
}

static void write_key(struct call_reader *reader, struct span key)
{
    struct call_draft *draft = current_draft(reader);
    const json_t *types = json_object_get(reader->argument_types, buffer_string(&draft->name));
    reader->value_types = property_types_of(types, key.bytes, key.length);
    buffer_append_string(&draft->arguments, draft->arguments.length > 1 ? ", \"" : "\"");
    json_write_escaped(&draft->arguments, key.bytes, key.length);
    buffer_append_string(&draft->arguments, "\": ");
}

static enum scan_status within_key(struct call_reader *reader)
{
    const struct argument_tags *tags = reader->dialect;
    struct span text = reader->text;
    while (reader->read < text.length && !byte_is_one_of(text.bytes[reader->read], "<>\n"))
        reader->read++;
    enum scan_status status = match_marker(span_from(text, reader->read), tags->key_close, false);
    if (status != SCAN_COMPLETE)
        return status;
    write_key(reader, (struct span){text.bytes + reader->mark, reader->read - reader->mark});
    reader->read += strlen(tags->key_close);
    return go_on(reader, before_value);
}

static enum scan_status between_arguments(struct call_reader *reader)
{
    const struct argument_tags *tags = reader->dialect;
    struct call_draft *draft = current_draft(reader);
    enum scan_status key = take_marker(reader, tags->key_open);
    enum scan_status end = key == SCAN_COMPLETE ? SCAN_BROKEN : take_marker(reader, tags->end);
    if (key != SCAN_COMPLETE && end != SCAN_COMPLETE)
        return key == SCAN_BROKEN ? end : key;
    if (draft->arguments.length == 0)
        buffer_append_byte(&draft->arguments, '{');
    reader->mark = reader->read;
    if (key == SCAN_COMPLETE)
        return go_on(reader, within_key);
    buffer_append_byte(&draft->arguments, '}');
    draft->has_all_arguments = true;
    return go_on(reader, reader->after);
}

enum scan_status read_tagged_arguments(struct call_reader *reader, const struct argument_tags *tags,
                                       call_step *after)
{
    reader->dialect = tags;
    reader->after = after;
    return go_on(reader, between_arguments);
}

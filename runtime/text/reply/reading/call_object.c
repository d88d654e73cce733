#include "runtime/text/reply/reading/call_object.h"

#include <string.h>

#include "base/json.h"

static enum scan_status before_key(struct call_reader *reader);

/* Reads one JSON value into the buffer. */
static enum scan_status scan_into(struct call_reader *reader, struct buffer *out)
{
    return json_scanner_read(&reader->scanner, reader->text, &reader->read, out);
}

static enum scan_status begin_scan(struct call_reader *reader, struct buffer *out, call_step *next)
{
    reader->scanner = (struct json_scanner){0};
    buffer_truncate(out, 0);
    return go_on(reader, next);
}

static enum scan_status end_object(struct call_reader *reader)
{
    const struct call_object_form *form = reader->dialect;
    struct call_draft *draft = current_draft(reader);
    if (draft->name.length == 0 || (form->needs_arguments && !draft->has_all_arguments))
        return SCAN_BROKEN;
    if (!draft->has_all_arguments)
        buffer_append_string(&draft->arguments, "{}");
    draft->has_all_arguments = true;
    return go_on(reader, form->after);
}

static enum scan_status after_value(struct call_reader *reader)
{
    const struct call_object_form *form = reader->dialect;
    enum scan_status status = take_marker(reader, ",");
    if (status != SCAN_BROKEN)
        return go_on_if(reader, status, before_key);
    status = take_marker(reader, "}");
    if (status == SCAN_BROKEN && form->close && current_draft(reader)->has_all_arguments)
        status = match_marker(span_from(reader->text, reader->read), form->close, false);
    return go_on_if(reader, status, end_object);
}

/* The value that was scanned, if it is a string that is not empty and has no NUL. */
static json_t *decode_value(struct call_reader *reader)
{
    struct error err;
    if (buffer_string(&reader->value)[0] != '"')
        return NULL;
    SCOPED_JSON *string = json_parse(reader->value.data, reader->value.length, &err);
    reader->lacks_memory |= !string && err.code == ERROR_MEMORY;
    size_t length = json_string_length(string);
    return length > 0 && strlen(json_string_value(string)) == length ? json_incref(string) : NULL;
}

static enum scan_status within_name(struct call_reader *reader)
{
    enum scan_status status = scan_into(reader, &reader->value);
    if (status != SCAN_COMPLETE)
        return status;
    SCOPED_JSON *name = decode_value(reader);
    if (!name)
        return SCAN_BROKEN;
    buffer_append_string(&current_draft(reader)->name, json_string_value(name));
    return go_on(reader, after_value);
}

/* Some models quote the arguments, as OpenAI's wire format does. */
static enum scan_status within_quoted_arguments(struct call_reader *reader)
{
    enum scan_status status = scan_into(reader, &reader->value);
    if (status != SCAN_COMPLETE)
        return status;
    SCOPED_JSON *string = decode_value(reader);
    struct span text = {json_string_value(string), json_string_length(string)};
    struct call_draft *draft = current_draft(reader);
    size_t at = 0;
    draft->has_all_arguments = string && text.bytes[0] == '{' &&
                               json_scanner_read(&(struct json_scanner){0}, text, &at,
                                                 &draft->arguments) == SCAN_COMPLETE &&
                               at + span_count(span_from(text, at), REPLY_SPACE) == text.length;
    if (draft->has_all_arguments)
        return go_on(reader, after_value);
    buffer_truncate(&draft->arguments, 0);
    return SCAN_BROKEN;
}

static enum scan_status within_other_value(struct call_reader *reader)
{
    return go_on_if(reader, scan_into(reader, &reader->value), after_value);
}

static enum scan_status before_value(struct call_reader *reader)
{
    if (!skip_space(reader))
        return SCAN_INCOMPLETE;
    const struct call_draft *draft = current_draft(reader);
    struct span key = {buffer_string(&reader->key), reader->key.length};
    if (span_is(key, "\"name\"") && draft->name.length == 0)
        return begin_scan(reader, &reader->value, within_name);
    if (draft->has_all_arguments ||
        !(span_is(key, "\"arguments\"") || span_is(key, "\"parameters\"")))
        return begin_scan(reader, &reader->value, within_other_value);
    if (reader->text.bytes[reader->read] == '"')
        return begin_scan(reader, &reader->value, within_quoted_arguments);
    return read_json_arguments(reader, NULL, after_value);
}

static enum scan_status before_colon(struct call_reader *reader)
{
    return go_on_if(reader, take_marker(reader, ":"), before_value);
}

static enum scan_status within_key(struct call_reader *reader)
{
    return go_on_if(reader, scan_into(reader, &reader->key), before_colon);
}

static enum scan_status before_key(struct call_reader *reader)
{
    enum scan_status status = take_marker(reader, "}");
    if (status != SCAN_BROKEN)
        return go_on_if(reader, status, end_object);
    char byte = reader->text.bytes[reader->read];
    return byte == '"' || byte == '\'' ? begin_scan(reader, &reader->key, within_key) : SCAN_BROKEN;
}

static enum scan_status before_object(struct call_reader *reader)
{
    return go_on_if(reader, take_marker(reader, "{"), before_key);
}

enum scan_status read_call_object(struct call_reader *reader, const struct call_object_form *form)
{
    reader->dialect = form;
    return begin_draft(reader, before_object);
}

#include "runtime/text/reply/reading/call_reader.h"

#include <string.h>

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "base/json.h"
#include "runtime/text/reply/markers.h"

enum {
    MAX_HEAD_BYTES = 2 * MAX_FUNCTION_NAME_BYTES
};

static bool is_space(char byte)
{
    return byte_is_one_of(byte, REPLY_SPACE);
}

static bool span_is(struct span span, const char *text)
{
    return span.length == strlen(text) && memcmp(span.bytes, text, span.length) == 0;
}

enum scan_status match_marker(struct span text, const char *marker, bool is_final)
{
    if (memcmp(text.bytes, marker, MIN(text.length, strlen(marker))) != 0)
        return SCAN_BROKEN;
    if (text.length >= strlen(marker))
        return SCAN_COMPLETE;
    return is_final ? SCAN_BROKEN : SCAN_INCOMPLETE;
}

/* The head lies between the marker and the JSON. Only Mistral's may hold more than white space:
 * a name, perhaps [CALL_ID] and an id, and perhaps [ARGS]. Either of its forms is read. */
static bool read_head(struct call_reader *reader, struct span text)
{
    bool may_name = tool_format_is_mistral(reader->format);
    reader->read = MAX(reader->read, reader->start);
    for (; reader->read < text.length; reader->read++) {
        char byte = text.bytes[reader->read];
        bool is_first = reader->read == reader->start;
        if (byte == '{' || (byte == '[' && may_name && is_first)) {
            reader->stage = CALL_IN_JSON;
            reader->json_start = reader->read;
            break;
        }
        if (is_first && is_space(byte))
            reader->start++;
        else if (!may_name || (uint8_t)byte <= ' ' || reader->read - reader->start > MAX_HEAD_BYTES)
            return false;
    }
    return true;
}

static bool read_json(struct call_reader *reader, struct span text)
{
    enum scan_status status = SCAN_INCOMPLETE;
    while (reader->read < text.length && status == SCAN_INCOMPLETE)
        status = json_scanner_push(&reader->scanner, text.bytes[reader->read++]);
    if (status == SCAN_COMPLETE) {
        reader->stage = CALL_IN_TAIL;
        reader->json_end = reader->read;
    }
    return status != SCAN_BROKEN;
}

static enum scan_status read_tail(struct call_reader *reader, struct span text, bool is_final)
{
    if (reader->format != TOOL_FORMAT_HERMES)
        return SCAN_COMPLETE;
    while (reader->read < text.length && is_space(text.bytes[reader->read]))
        reader->read++;
    struct span rest = {text.bytes + reader->read, text.length - reader->read};
    enum scan_status status = match_marker(rest, HERMES_CLOSE, false);
    /* A stop string or the last token may cut off the closing marker of a sound call. */
    if (status == SCAN_BROKEN || (status == SCAN_INCOMPLETE && !is_final))
        return status;
    reader->read += MIN(rest.length, strlen(HERMES_CLOSE));
    return SCAN_COMPLETE;
}

enum scan_status call_reader_advance(struct call_reader *reader, struct span text, bool is_final)
{
    if (reader->stage == CALL_IN_HEAD && !read_head(reader, text))
        return SCAN_BROKEN;
    if (reader->stage == CALL_IN_JSON && !read_json(reader, text))
        return SCAN_BROKEN;
    if (reader->stage == CALL_IN_TAIL)
        return read_tail(reader, text, is_final);
    return is_final ? SCAN_BROKEN : SCAN_INCOMPLETE;
}

static struct span inside(struct span container)
{
    return (struct span){container.bytes + 1, container.length - 1};
}

static void append_field(struct buffer *calls, struct span field)
{
    buffer_append(calls, field.bytes, field.length);
    buffer_append_byte(calls, '\0');
}

/* Appends a JSON string's text, and returns it. Its bytes are NULL if it cannot be a field. */
static struct span append_decoded(struct buffer *calls, struct span quoted)
{
    struct error err;
    SCOPED_JSON *string = json_parse(quoted.bytes, quoted.length, &err);
    calls->failed |= !string && err.code == ERROR_MEMORY;
    size_t length = json_string_length(string);
    if (length == 0 || strlen(json_string_value(string)) != length)
        return (struct span){0};
    size_t start = calls->length;
    append_field(calls, (struct span){json_string_value(string), length});
    if (calls->failed)
        return (struct span){0};
    return (struct span){calls->data + start, length};
}

static bool is_object(struct span text)
{
    struct json_scanner scanner = {0};
    enum scan_status status = SCAN_BROKEN;
    for (size_t i = 0; text.bytes && i < text.length; i++)
        status = json_scanner_push(&scanner, text.bytes[i]);
    return status == SCAN_COMPLETE && text.bytes[0] == '{';
}

static bool extract_object(struct span object, bool needs_arguments, struct buffer *calls)
{
    struct span name = {0};
    struct span arguments = {0};
    if (!needs_arguments)
        arguments = (struct span){"{}", strlen("{}")};
    struct span rest = inside(object);
    for (struct span key, value; json_take_item(&rest, &key) && json_take_item(&rest, &value);) {
        if (span_is(key, "\"name\""))
            name = value;
        else if (span_is(key, "\"arguments\"") || span_is(key, "\"parameters\""))
            arguments = value;
    }
    if (object.bytes[0] != '{' || !name.bytes || !arguments.bytes ||
        !append_decoded(calls, name).bytes)
        return false;

    /* Some models quote the arguments, as OpenAI's wire format does. */
    if (arguments.bytes[0] == '"')
        return is_object(append_decoded(calls, arguments));
    append_field(calls, arguments);
    return arguments.bytes[0] == '{';
}

static bool extract_list(struct span list, struct buffer *calls)
{
    struct span rest = inside(list);
    for (struct span item; json_take_item(&rest, &item);) {
        if (!extract_object(item, false, calls))
            return false;
    }
    return true;
}

static bool extract_named(struct span head, struct span arguments, struct buffer *calls)
{
    const char *bracket = memchr(head.bytes, '[', head.length);
    struct span name = {head.bytes, bracket ? (size_t)(bracket - head.bytes) : head.length};
    struct span rest = {head.bytes + name.length, head.length - name.length};
    append_field(calls, name);
    append_field(calls, arguments);
    return rest.length == 0 || span_is(rest, MISTRAL_ARGUMENTS) ||
           match_marker(rest, MISTRAL_ID, true) == SCAN_COMPLETE;
}

bool call_reader_extract(const struct call_reader *reader, struct span text, struct buffer *calls,
                         struct error *err)
{
    struct span head = {text.bytes + reader->start, reader->json_start - reader->start};
    struct span json = {text.bytes + reader->json_start, reader->json_end - reader->json_start};
    bool is_call;
    if (head.length > 0)
        is_call = extract_named(head, json, calls);
    else if (json.bytes[0] == '[')
        is_call = extract_list(json, calls);
    else /* Llama's calls need no marker, so {"name": "Ada"} alone is just an answer. */
        is_call = extract_object(json, reader->format == TOOL_FORMAT_LLAMA3_JSON, calls);
    if (!is_call)
        buffer_truncate(calls, 0);
    return buffer_check(calls, err);
}

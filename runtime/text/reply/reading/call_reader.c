#include "runtime/text/reply/reading/call_reader.h"

#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/ascii.h"

void call_reader_release(struct call_reader *reader)
{
    for (size_t i = 0; i < reader->draft_count; i++) {
        buffer_release(&reader->drafts[i].name);
        buffer_release(&reader->drafts[i].arguments);
    }
    free(reader->drafts);
    buffer_release(&reader->key);
    buffer_release(&reader->value);
    *reader = (struct call_reader){0};
}

enum scan_status call_reader_advance(struct call_reader *reader, struct span text, bool is_final)
{
    reader->text = text;
    reader->is_final = is_final;
    enum scan_status status = SCAN_COMPLETE;
    while (status == SCAN_COMPLETE && reader->next)
        status = reader->next(reader);
    return status;
}

size_t call_reader_settled(const struct call_reader *reader, size_t index)
{
    const struct call_draft *draft = &reader->drafts[index];
    if (draft->has_all_arguments)
        return draft->arguments.length;
    if (reader->holds_value)
        return reader->value_at;
    return reader->scanner.holds_comma ? reader->scanner.comma_at : draft->arguments.length;
}

/* Only the last draft is written to. */
static bool last_draft_failed(const struct call_reader *reader)
{
    if (reader->draft_count == 0)
        return false;
    const struct call_draft *draft = &reader->drafts[reader->draft_count - 1];
    return draft->name.failed || draft->arguments.failed;
}

bool call_reader_check(const struct call_reader *reader, struct error *err)
{
    if (reader->lacks_memory || reader->key.failed || reader->value.failed ||
        last_draft_failed(reader))
        return error_out_of_memory(err);
    return true;
}

enum scan_status begin_draft(struct call_reader *reader, call_step *next)
{
    if (last_draft_failed(reader) ||
        !ARRAY_RESERVE(reader->drafts, reader->draft_capacity, reader->draft_count + 1)) {
        reader->lacks_memory = true;
        return SCAN_BROKEN;
    }
    reader->drafts[reader->draft_count++] = (struct call_draft){.start = reader->read};
    return go_on(reader, next);
}

bool skip_space(struct call_reader *reader)
{
    reader->read += span_count(span_from(reader->text, reader->read), REPLY_SPACE);
    return reader->read < reader->text.length;
}

enum scan_status take_marker(struct call_reader *reader, const char *marker)
{
    skip_space(reader);
    enum scan_status status = match_marker(span_from(reader->text, reader->read), marker, false);
    if (status == SCAN_COMPLETE)
        reader->read += strlen(marker);
    return status;
}

enum scan_status take_last_marker(struct call_reader *reader, const char *marker)
{
    enum scan_status status = take_marker(reader, marker);
    if (status != SCAN_INCOMPLETE || !reader->is_final)
        return go_on_if(reader, status, NULL);
    reader->read = reader->text.length;
    return go_on(reader, NULL);
}

enum scan_status take_name(struct call_reader *reader, const char *enders)
{
    skip_space(reader);
    struct span rest = span_from(reader->text, reader->read);
    size_t length = 0;
    while (length < MIN(rest.length, MAX_FUNCTION_NAME_BYTES + 1) &&
           (uint8_t)rest.bytes[length] > ' ' && !byte_is_one_of(rest.bytes[length], enders))
        length++;
    if (length > MAX_FUNCTION_NAME_BYTES)
        return SCAN_BROKEN;
    if (length == rest.length)
        return SCAN_INCOMPLETE;
    if (length == 0)
        return SCAN_BROKEN;
    buffer_append(&current_draft(reader)->name, rest.bytes, length);
    reader->read += length;
    return SCAN_COMPLETE;
}

static enum scan_status within_json_arguments(struct call_reader *reader)
{
    struct call_draft *draft = current_draft(reader);
    enum scan_status status =
        json_scanner_read(&reader->scanner, reader->text, &reader->read, &draft->arguments);
    draft->has_all_arguments = status == SCAN_COMPLETE;
    return go_on_if(reader, status, reader->after);
}

static enum scan_status before_json_arguments(struct call_reader *reader)
{
    if (!skip_space(reader))
        return SCAN_INCOMPLETE;
    return reader->text.bytes[reader->read] == '{' ? go_on(reader, within_json_arguments)
                                                   : SCAN_BROKEN;
}

enum scan_status read_json_arguments(struct call_reader *reader, const char *raw_quote,
                                     call_step *after)
{
    reader->scanner = (struct json_scanner){.raw_quote = raw_quote};
    reader->after = after;
    return go_on(reader, before_json_arguments);
}

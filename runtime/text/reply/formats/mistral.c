/* Mistral's two forms. Either is read, whichever the template writes.
 *
 *   [TOOL_CALLS][{"name": "f", "arguments": {}}]
 *   [TOOL_CALLS]f[ARGS]{}, or with [CALL_ID] and an id after the name */
#include <string.h>

#include "runtime/text/reply/formats/row.h"
#include "runtime/text/reply/reading/call_object.h"

#define OPEN "[TOOL_CALLS]"
#define CALL_ID "[CALL_ID]"
#define ARGUMENTS "[ARGS]"
#define ID_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

static bool writes_lists(const char *source)
{
    return strstr(source, OPEN) && !strstr(source, ARGUMENTS);
}

static bool writes_names(const char *source)
{
    return strstr(source, OPEN) && strstr(source, ARGUMENTS);
}

static call_step read_item;

static enum scan_status after_item(struct call_reader *reader)
{
    enum scan_status status = take_marker(reader, ",");
    if (status != SCAN_BROKEN)
        return go_on_if(reader, status, read_item);
    return go_on_if(reader, take_marker(reader, "]"), NULL);
}

static enum scan_status read_item(struct call_reader *reader)
{
    static const struct call_object_form form = {.after = after_item};
    return read_call_object(reader, &form);
}

static enum scan_status before_arguments(struct call_reader *reader)
{
    if (take_marker(reader, ARGUMENTS) == SCAN_INCOMPLETE)
        return SCAN_INCOMPLETE;
    return read_json_arguments(reader, NULL, NULL);
}

static enum scan_status within_id(struct call_reader *reader)
{
    reader->read += span_count(span_from(reader->text, reader->read), ID_LETTERS);
    return reader->read < reader->text.length ? go_on(reader, before_arguments) : SCAN_INCOMPLETE;
}

static enum scan_status after_name(struct call_reader *reader)
{
    enum scan_status status = take_marker(reader, CALL_ID);
    return status == SCAN_BROKEN ? go_on(reader, before_arguments)
                                 : go_on_if(reader, status, within_id);
}

static enum scan_status read_name(struct call_reader *reader)
{
    return go_on_if(reader, take_name(reader, "[{"), after_name);
}

static enum scan_status read_calls(struct call_reader *reader)
{
    enum scan_status status = take_marker(reader, "[");
    if (status != SCAN_BROKEN)
        return go_on_if(reader, status, read_item);
    if (reader->text.bytes[reader->read] != '{')
        return begin_draft(reader, read_name);
    static const struct call_object_form alone = {0};
    return read_call_object(reader, &alone);
}

static struct grammar_part spell_item(struct grammar_builder *builder,
                                      const struct function *function)
{
    return spell_call_object(builder, function, "arguments");
}

static struct grammar_part spell_list(struct grammar_builder *builder,
                                      struct grammar_part functions)
{
    return GRAMMAR_SEQUENCE(builder, spell_optional(builder, spell_text(builder, " ")),
                            spell_text(builder, "["), functions, spell_text(builder, "]"));
}

static struct grammar_part spell_named(struct grammar_builder *builder,
                                       const struct function *function)
{
    return GRAMMAR_SEQUENCE(builder, spell_text(builder, function->name),
                            grammar_marker(builder, ARGUMENTS),
                            grammar_json_schema(builder, function->schema));
}

/* Its templates refuse an id that is not nine letters when the call comes back. */
#define MISTRAL_ROW                                                                                \
    .name = "mistral", .other_markers = {CALL_ID, ARGUMENTS}, .has_short_ids = true,               \
    .calls = {.open = OPEN, .first_step = read_calls}

const struct tool_format_row mistral_list_row = {
    MISTRAL_ROW,
    .is_written_by = writes_lists,
    .spell_function = spell_item,
    .spell_list = spell_list,
    .between_calls = ", ",
};

const struct tool_format_row mistral_named_row = {
    MISTRAL_ROW,
    .is_written_by = writes_names,
    .spell_function = spell_named,
    .between_calls = "",
};

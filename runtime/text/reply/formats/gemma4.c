/* Gemma 4: <|tool_call>call:f{key:<|"|>text<|"|>,n:42}<tool_call|> */
#include <string.h>

#include "runtime/text/reply/formats/row.h"

#define OPEN "<|tool_call>"
#define CLOSE "<tool_call|>"
#define BEFORE_NAME "call:"
#define QUOTE "<|\"|>"

static bool is_written_by(const char *source)
{
    return strstr(source, OPEN) != NULL;
}

static enum scan_status read_close(struct call_reader *reader)
{
    return take_last_marker(reader, CLOSE);
}

static enum scan_status read_name(struct call_reader *reader)
{
    enum scan_status status = take_name(reader, "<>{");
    return status == SCAN_COMPLETE ? read_json_arguments(reader, QUOTE, read_close) : status;
}

static enum scan_status read_call(struct call_reader *reader)
{
    enum scan_status status = take_marker(reader, BEFORE_NAME);
    return status == SCAN_COMPLETE ? begin_draft(reader, read_name) : status;
}

static struct grammar_part spell_function(struct grammar_builder *builder,
                                          const struct function *function)
{
    return GRAMMAR_SEQUENCE(
        builder, spell_text(builder, BEFORE_NAME), spell_text(builder, function->name),
        grammar_quoted_schema(builder, function->schema, QUOTE), grammar_marker(builder, CLOSE));
}

const struct tool_format_row gemma4_row = {
    .name = "gemma4",
    .is_written_by = is_written_by,
    .other_markers = {QUOTE},
    .turn_end = "<|tool_response>",
    .has_bare_names = true,
    .calls = {.open = OPEN, .close = CLOSE, .first_step = read_call},
    .spell_function = spell_function,
    .between_calls = "",
};

/* Qwen3.5 and Qwen3-Coder:
 *
 *   <tool_call>
 *   <function=f>
 *   <parameter=key>
 *   value
 *   </parameter>
 *   </function>
 *   </tool_call> */
#include <stdio.h>
#include <string.h>

#include "runtime/text/reply/formats/row.h"
#include "runtime/text/reply/reading/tagged_arguments.h"

#define OPEN "<tool_call>"
#define CLOSE "</tool_call>"
#define FUNCTION "<function="

static const struct argument_tags tags = {
    .key_open = "<parameter=",
    .key_close = ">",
    .value_open = "",
    .value_close = "</parameter>",
    .end = "</function>",
    .padding = "\n",
    .gap = "\n",
};

static bool is_written_by(const char *source)
{
    return strstr(source, OPEN) && strstr(source, tags.key_open);
}

static enum scan_status read_close(struct call_reader *reader)
{
    return take_last_marker(reader, CLOSE);
}

static enum scan_status after_name(struct call_reader *reader)
{
    enum scan_status status = take_marker(reader, ">");
    return status == SCAN_COMPLETE ? read_tagged_arguments(reader, &tags, read_close) : status;
}

static enum scan_status read_name(struct call_reader *reader)
{
    return go_on_if(reader, take_name(reader, "<>"), after_name);
}

static enum scan_status read_call(struct call_reader *reader)
{
    enum scan_status status = take_marker(reader, FUNCTION);
    return status == SCAN_COMPLETE ? begin_draft(reader, read_name) : status;
}

static struct grammar_part spell_function(struct grammar_builder *builder,
                                          const struct function *function)
{
    char opening[sizeof "\n" FUNCTION ">" + MAX_FUNCTION_NAME_BYTES];
    (void)snprintf(opening, sizeof opening, "\n" FUNCTION "%s>", function->name);
    return GRAMMAR_SEQUENCE(
        builder,
        grammar_tagged_schema(builder, function->schema, opening, &tags, function->property_types),
        spell_text(builder, "\n"), grammar_marker(builder, CLOSE));
}

const struct tool_format_row qwen_xml_row = {
    .name = "qwen3_xml",
    .is_written_by = is_written_by,
    .has_bare_names = true,
    .has_bare_values = true,
    .calls = {.open = OPEN, .close = CLOSE, .first_step = read_call},
    .spell_function = spell_function,
    .between_calls = "\n",
};

/* GLM 4.5 and 4.6. From 4.7 on, it is the same without line feeds. Either is read.
 *
 *   <tool_call>f
 *   <arg_key>key</arg_key>
 *   <arg_value>value</arg_value>
 *   </tool_call> */
#include <string.h>

#include "runtime/text/reply/formats/row.h"
#include "runtime/text/reply/reading/tagged_arguments.h"

#define OPEN "<tool_call>"
#define CLOSE "</tool_call>"
#define KEY_OPEN "<arg_key>"
#define KEY_CLOSE "</arg_key>"
#define VALUE_OPEN "<arg_value>"
#define VALUE_CLOSE "</arg_value>"

static const struct argument_tags tags_in_lines = {
    KEY_OPEN, KEY_CLOSE, VALUE_OPEN, VALUE_CLOSE, CLOSE, .padding = "", .gap = "\n",
};
static const struct argument_tags tags_in_one_line = {
    KEY_OPEN, KEY_CLOSE, VALUE_OPEN, VALUE_CLOSE, CLOSE, .padding = "", .gap = "",
};

static bool writes_one_line(const char *source)
{
    return strstr(source, KEY_CLOSE VALUE_OPEN) != NULL;
}

static bool writes_lines(const char *source)
{
    return strstr(source, KEY_OPEN) && !writes_one_line(source);
}

static enum scan_status read_name(struct call_reader *reader)
{
    enum scan_status status = take_name(reader, "<>{");
    return status == SCAN_COMPLETE ? read_tagged_arguments(reader, &tags_in_lines, NULL) : status;
}

static enum scan_status read_call(struct call_reader *reader)
{
    return begin_draft(reader, read_name);
}

static struct grammar_part spell_in_lines(struct grammar_builder *builder,
                                          const struct function *function)
{
    return grammar_tagged_schema(builder, function->schema, function->name, &tags_in_lines,
                                 function->property_types);
}

static struct grammar_part spell_in_one_line(struct grammar_builder *builder,
                                             const struct function *function)
{
    return grammar_tagged_schema(builder, function->schema, function->name, &tags_in_one_line,
                                 function->property_types);
}

#define GLM_ROW                                                                                    \
    .other_markers = {KEY_OPEN, KEY_CLOSE, VALUE_OPEN, VALUE_CLOSE},                               \
    .turn_end = "<|observation|>", .has_bare_names = true, .has_bare_values = true,                \
    .calls = {.open = OPEN, .close = CLOSE, .first_step = read_call}

const struct tool_format_row glm45_row = {
    GLM_ROW,
    .name = "glm45",
    .is_written_by = writes_lines,
    .spell_function = spell_in_lines,
    .between_calls = "\n",
    .line_start = "\n",
};

const struct tool_format_row glm47_row = {
    GLM_ROW,
    .name = "glm47",
    .is_written_by = writes_one_line,
    .spell_function = spell_in_one_line,
    .between_calls = "",
};

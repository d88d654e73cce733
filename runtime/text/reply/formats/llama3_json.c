/* Llama 3: {"name": "f", "parameters": {}}, first in the reply, after another call, or after
 * <|python_tag|>. */
#include <string.h>

#include "runtime/text/reply/formats/row.h"
#include "runtime/text/reply/reading/call_object.h"

#define OPEN "<|python_tag|>"

static bool is_written_by(const char *source)
{
    return !strstr(source, "<function=") &&
           (strstr(source, OPEN) || strstr(source, "\"parameters\":") ||
            strstr(source, "\\\"parameters\\\":"));
}

/* Its calls need no marker, so {"name": "Ada"} alone is just an answer. */
static enum scan_status read_call(struct call_reader *reader)
{
    static const struct call_object_form form = {.needs_arguments = true};
    return read_call_object(reader, &form);
}

static struct grammar_part spell_function(struct grammar_builder *builder,
                                          const struct function *function)
{
    return spell_call_object(builder, function, "parameters");
}

static struct grammar_part spell_list(struct grammar_builder *builder,
                                      struct grammar_part functions)
{
    (void)builder;
    return functions;
}

const struct tool_format_row llama3_json_row = {
    .name = "llama3_json",
    .is_written_by = is_written_by,
    .calls = {.open = OPEN, .first_step = read_call, .may_be_bare = true},
    .spell_function = spell_function,
    .spell_list = spell_list,
    .between_calls = "; ",
};

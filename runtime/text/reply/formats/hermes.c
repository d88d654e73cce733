/* Hermes, and Qwen up to 3:
 *
 *   <tool_call>
 *   {"name": "f", "arguments": {}}
 *   </tool_call> */
#include <string.h>

#include "runtime/text/reply/formats/row.h"
#include "runtime/text/reply/reading/call_object.h"

#define OPEN "<tool_call>"
#define CLOSE "</tool_call>"

/* Two XML formats use these markers too. */
static bool is_written_by(const char *source)
{
    return strstr(source, OPEN) && !strstr(source, "<function=") && !strstr(source, "<arg_key>");
}

/* Models miscount the braces after nested arguments. */
static enum scan_status read_close(struct call_reader *reader)
{
    reader->read += span_count(span_from(reader->text, reader->read), REPLY_SPACE "}");
    return take_last_marker(reader, CLOSE);
}

static enum scan_status read_call(struct call_reader *reader)
{
    static const struct call_object_form form = {.close = CLOSE, .after = read_close};
    return read_call_object(reader, &form);
}

static struct grammar_part spell_function(struct grammar_builder *builder,
                                          const struct function *function)
{
    struct grammar_part line_feed = spell_text(builder, "\n");
    return GRAMMAR_SEQUENCE(builder, line_feed, spell_call_object(builder, function, "arguments"),
                            line_feed, grammar_marker(builder, CLOSE));
}

const struct tool_format_row hermes_row = {
    .name = "hermes",
    .is_written_by = is_written_by,
    .calls = {.open = OPEN, .close = CLOSE, .first_step = read_call},
    .spell_function = spell_function,
    .between_calls = "\n",
};

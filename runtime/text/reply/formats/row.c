#include "runtime/text/reply/formats/row.h"

#include <string.h>

const struct tool_format_row *tool_format_row(enum tool_format format)
{
    static const struct tool_format_row *const rows[TOOL_FORMAT_COUNT] = {
        [TOOL_FORMAT_HERMES] = &hermes_row,
        [TOOL_FORMAT_LLAMA3_JSON] = &llama3_json_row,
        [TOOL_FORMAT_MISTRAL_LIST] = &mistral_list_row,
        [TOOL_FORMAT_MISTRAL_NAMED] = &mistral_named_row,
        [TOOL_FORMAT_QWEN_XML] = &qwen_xml_row,
        [TOOL_FORMAT_GLM45] = &glm45_row,
        [TOOL_FORMAT_GLM47] = &glm47_row,
        [TOOL_FORMAT_GEMMA4] = &gemma4_row,
        [TOOL_FORMAT_HARMONY] = &harmony_row,
    };
    return rows[format];
}

const char *tool_format_name(enum tool_format format)
{
    return tool_format_row(format)->name;
}

struct grammar_part spell_text(struct grammar_builder *builder, const char *text)
{
    return grammar_literal(builder, text, strlen(text));
}

struct grammar_part spell_optional(struct grammar_builder *builder, struct grammar_part part)
{
    return grammar_repeat(builder, part, 0, 1);
}

struct grammar_part spell_call_object(struct grammar_builder *builder,
                                      const struct function *function, const char *key)
{
    SCOPED_BUFFER head = {0};
    buffer_append_string(&head, "{\"name\": ");
    json_write_string(&head, function->name, strlen(function->name));
    buffer_printf(&head, ", \"%s\": ", key);
    if (head.failed)
        grammar_builder_fail_memory(builder);
    return GRAMMAR_SEQUENCE(builder, spell_text(builder, buffer_string(&head)),
                            grammar_json_schema(builder, function->schema),
                            spell_text(builder, "}"));
}

#include "runtime/text/reply/reply_format.h"

#include <string.h>

#include "base/arithmetic.h"
#include "runtime/text/reply/formats/row.h"

/* TOOL_FORMAT_COUNT if the template writes calls in no format that we know. The plainer formats
 * come first in the list and last here, since other templates may hold their signs too. */
static enum tool_format recognize(const char *source)
{
    for (enum tool_format format = TOOL_FORMAT_COUNT; format-- > TOOL_FORMAT_MISTRAL_LIST;)
        if (tool_format_row(format)->is_written_by(source))
            return format;
    if (hermes_row.is_written_by(source))
        return TOOL_FORMAT_HERMES;
    return llama3_json_row.is_written_by(source) ? TOOL_FORMAT_LLAMA3_JSON : TOOL_FORMAT_COUNT;
}

static enum tool_format choose(const char *source, enum config_tool_parser choice,
                               const struct tokenizer *tokenizer)
{
    static const enum tool_format formats[] = {
        [CONFIG_TOOL_PARSER_HERMES] = TOOL_FORMAT_HERMES,
        [CONFIG_TOOL_PARSER_LLAMA3_JSON] = TOOL_FORMAT_LLAMA3_JSON,
        [CONFIG_TOOL_PARSER_QWEN_XML] = TOOL_FORMAT_QWEN_XML,
        [CONFIG_TOOL_PARSER_GLM45] = TOOL_FORMAT_GLM45,
        [CONFIG_TOOL_PARSER_GLM47] = TOOL_FORMAT_GLM47,
        [CONFIG_TOOL_PARSER_GEMMA4] = TOOL_FORMAT_GEMMA4,
        [CONFIG_TOOL_PARSER_HARMONY] = TOOL_FORMAT_HARMONY,
    };
    enum tool_format found = recognize(source);
    if (choice == CONFIG_TOOL_PARSER_AUTO)
        return found;
    if (choice == CONFIG_TOOL_PARSER_GLM45 && found == TOOL_FORMAT_GLM47)
        return found; /* To vLLM the two names mean the same. */
    if (choice != CONFIG_TOOL_PARSER_MISTRAL)
        return formats[choice];
    if (found == TOOL_FORMAT_MISTRAL_LIST || found == TOOL_FORMAT_MISTRAL_NAMED)
        return found;
    return tokenizer_find_added(tokenizer, "[ARGS]") != NO_TOKEN ? TOOL_FORMAT_MISTRAL_NAMED
                                                                 : TOOL_FORMAT_MISTRAL_LIST;
}

static void choose_reasoning(struct reply_format *format, const char *source, const char *parser)
{
    /* vLLM's other names, such as qwen3 and deepseek_r1, leave it at <think>. */
    static const char *const names[] = {
        [REASONING_THINK] = "",
        [REASONING_MISTRAL] = "mistral",
        [REASONING_GEMMA4] = "gemma4",
    };
    if (format->tools == TOOL_FORMAT_HARMONY) {
        format->reasoning = REASONING_HARMONY;
        format->thinks = true;
    }
    for (enum reasoning_format each = 0; each < COUNT_OF(names) && !format->thinks; each++) {
        format->thinks = strstr(source, reasoning_markers[each].open) ||
                         strstr(source, reasoning_markers[each].close);
        if (format->thinks || (parser && strcmp(parser, names[each]) == 0))
            format->reasoning = each;
    }
    format->thinks |= format->reasoning != REASONING_THINK;
}

/* Returns its added token, or NO_TOKEN. */
static int32_t note_marker(struct reply_format *format, const struct tokenizer *tokenizer,
                           const char *marker)
{
    int32_t id = marker ? tokenizer_find_added(tokenizer, marker) : NO_TOKEN;
    if (id != NO_TOKEN && tokenizer_is_control(tokenizer, id))
        format->marker_tokens[format->marker_token_count++] = id;
    return id;
}

struct reply_format reply_format_detect(const char *template_source, enum config_tool_parser choice,
                                        const char *reasoning_parser,
                                        const struct tokenizer *tokenizer)
{
    if (choice == CONFIG_TOOL_PARSER_AUTO && reasoning_parser &&
        strcmp(reasoning_parser, "openai_gptoss") == 0)
        choice = CONFIG_TOOL_PARSER_HARMONY;
    enum tool_format found = choose(template_source, choice, tokenizer);
    struct reply_format format = {
        .tools = found != TOOL_FORMAT_COUNT ? found : TOOL_FORMAT_HERMES,
        .tools_recognized = found != TOOL_FORMAT_COUNT,
    };
    choose_reasoning(&format, template_source, reasoning_parser);

    const struct tool_format_row *row = tool_format_row(format.tools);
    note_marker(&format, tokenizer, reasoning_markers[format.reasoning].open);
    note_marker(&format, tokenizer, reasoning_markers[format.reasoning].close);
    note_marker(&format, tokenizer, row->calls.open);
    note_marker(&format, tokenizer, row->calls.close);
    for (size_t i = 0; i < MAX_OTHER_MARKERS; i++)
        format.other_marker_ids[i] = note_marker(&format, tokenizer, row->other_markers[i]);
    format.turn_end_id = row->turn_end ? tokenizer_find_added(tokenizer, row->turn_end) : NO_TOKEN;
    return format;
}

#include "runtime/text/reply/reply_rules.h"

#include <string.h>

#include "base/arithmetic.h"
#include "base/json.h"
#include "runtime/text/reply/markers.h"

enum {
    MAX_TOOLS = 1024
};

static const struct {
    const char *name;
    const char *markers[3]; /* The first opens a call. */
} formats[] = {
    [TOOL_FORMAT_HERMES] = {"hermes", {HERMES_OPEN, HERMES_CLOSE}},
    [TOOL_FORMAT_LLAMA3_JSON] = {"llama3_json", {LLAMA3_OPEN}},
    [TOOL_FORMAT_MISTRAL_LIST] = {"mistral", {MISTRAL_OPEN, MISTRAL_ID, MISTRAL_ARGUMENTS}},
    [TOOL_FORMAT_MISTRAL_NAMED] = {"mistral", {MISTRAL_OPEN, MISTRAL_ID, MISTRAL_ARGUMENTS}},
};

const char *tool_format_name(enum tool_format format)
{
    return formats[format].name;
}

const char *tool_format_marker(enum tool_format format)
{
    return formats[format].markers[0];
}

bool tool_format_is_mistral(enum tool_format format)
{
    return format == TOOL_FORMAT_MISTRAL_LIST || format == TOOL_FORMAT_MISTRAL_NAMED;
}

/* CONFIG_TOOL_PARSER_AUTO if the template writes calls in no format that we know. */
static enum config_tool_parser recognize(const char *source)
{
    if (strstr(source, MISTRAL_OPEN))
        return CONFIG_TOOL_PARSER_MISTRAL;
    /* Two XML formats use Hermes' markers too. */
    if (strstr(source, "<function=") || strstr(source, "<arg_key>"))
        return CONFIG_TOOL_PARSER_AUTO;
    if (strstr(source, HERMES_OPEN))
        return CONFIG_TOOL_PARSER_HERMES;
    if (strstr(source, LLAMA3_OPEN) || strstr(source, "\"parameters\":") ||
        strstr(source, "\\\"parameters\\\":"))
        return CONFIG_TOOL_PARSER_LLAMA3_JSON;
    return CONFIG_TOOL_PARSER_AUTO;
}

static enum tool_format mistral_form(const char *source, const struct tokenizer *tokenizer)
{
    bool is_named = strstr(source, MISTRAL_OPEN)
                        ? strstr(source, MISTRAL_ARGUMENTS) != NULL
                        : tokenizer_find_added(tokenizer, MISTRAL_ARGUMENTS) != NO_TOKEN;
    return is_named ? TOOL_FORMAT_MISTRAL_NAMED : TOOL_FORMAT_MISTRAL_LIST;
}

static void note_marker(struct reply_format *format, const struct tokenizer *tokenizer,
                        const char *marker)
{
    int32_t id = marker ? tokenizer_find_added(tokenizer, marker) : NO_TOKEN;
    if (id != NO_TOKEN && tokenizer_is_control(tokenizer, id))
        format->marker_tokens[format->marker_token_count++] = id;
}

struct reply_format reply_format_detect(const char *template_source, enum config_tool_parser choice,
                                        const struct tokenizer *tokenizer)
{
    if (choice == CONFIG_TOOL_PARSER_AUTO)
        choice = recognize(template_source);
    struct reply_format format = {
        .tools = TOOL_FORMAT_HERMES,
        .tools_recognized = choice != CONFIG_TOOL_PARSER_AUTO,
        .thinks = strstr(template_source, THINK_OPEN) || strstr(template_source, THINK_CLOSE),
    };
    if (choice == CONFIG_TOOL_PARSER_LLAMA3_JSON)
        format.tools = TOOL_FORMAT_LLAMA3_JSON;
    else if (choice == CONFIG_TOOL_PARSER_MISTRAL)
        format.tools = mistral_form(template_source, tokenizer);

    note_marker(&format, tokenizer, THINK_OPEN);
    note_marker(&format, tokenizer, THINK_CLOSE);
    for (size_t i = 0; i < COUNT_OF(formats[0].markers); i++)
        note_marker(&format, tokenizer, formats[format.tools].markers[i]);
    return format;
}

/* Every format must be able to spell it, and Mistral's does not quote it. */
static bool is_function_name(const json_t *name)
{
    size_t length = json_string_length(name);
    for (size_t i = 0; i < length; i++) {
        char byte = json_string_value(name)[i];
        if ((uint8_t)byte <= ' ' || byte == '[' || byte == '{')
            return false;
    }
    return length > 0 && length <= MAX_FUNCTION_NAME_BYTES;
}

static bool check_tool(const json_t *tool, struct error *err)
{
    const json_t *type = json_member(tool, "type");
    const json_t *function = json_member(tool, "function");
    const json_t *parameters = json_member(function, "parameters");
    const json_t *strict = json_member(function, "strict");
    if (type && !json_string_is(type, "function"))
        return error_set(err, ERROR_UNSUPPORTED, "only the type \"function\" is supported");
    if (!is_function_name(json_member(function, "name")))
        return error_set(err, ERROR_INVALID,
                         "function.name must be a string of 1 to %d bytes, without spaces or "
                         "opening brackets",
                         MAX_FUNCTION_NAME_BYTES);
    if (parameters && !json_is_object(parameters))
        return error_set(err, ERROR_INVALID, "function.parameters must be an object, not %s",
                         json_type_name(parameters));
    if (strict && !json_is_boolean(strict))
        return error_set(err, ERROR_INVALID, "function.strict must be a boolean, not %s",
                         json_type_name(strict));
    return true;
}

static bool check_tools(const json_t *tools, struct error *err)
{
    if (tools && !json_is_array(tools))
        return error_set(err, ERROR_INVALID, "tools must be a list, not %s", json_type_name(tools));
    if (json_array_size(tools) > MAX_TOOLS)
        return error_set(err, ERROR_INVALID, "tools has more than %d entries", MAX_TOOLS);
    for (size_t i = 0; i < json_array_size(tools); i++) {
        if (!check_tool(json_array_get(tools, i), err))
            return error_prefix(err, "tools[%zu]", i);
    }
    return true;
}

const json_t *reply_rules_function(const struct reply_rules *rules, size_t index)
{
    return json_member(json_array_get(rules->tools, index), "function");
}

static bool read_named_choice(struct reply_rules *rules, const json_t *tool_choice,
                              struct error *err)
{
    const json_t *name = json_member(json_member(tool_choice, "function"), "name");
    if (!json_is_string(name))
        return error_set(
            err, ERROR_INVALID,
            "tool_choice must be \"none\", \"auto\", \"required\" or a named function");
    for (size_t i = 0; i < json_array_size(rules->tools); i++) {
        const json_t *function = reply_rules_function(rules, i);
        if (json_equal(json_member(function, "name"), name)) {
            rules->choice = TOOL_CHOICE_NAMED;
            rules->named_function = function;
            return true;
        }
    }
    return error_set(err, ERROR_INVALID, "tool_choice names %.*s, which is not among the tools",
                     MAX_FUNCTION_NAME_BYTES, json_string_value(name));
}

bool reply_rules_read_tools(struct reply_rules *rules, const json_t *tools,
                            const json_t *tool_choice, bool parallel_calls, struct error *err)
{
    if (!check_tools(tools, err))
        return false;
    rules->tools = tools;
    rules->parallel_calls = parallel_calls;
    bool has_tools = json_array_size(tools) > 0;
    if (json_string_is(tool_choice, "none")) {
        rules->choice = TOOL_CHOICE_NONE;
    } else if (!tool_choice || json_string_is(tool_choice, "auto")) {
        rules->choice = has_tools ? TOOL_CHOICE_AUTO : TOOL_CHOICE_NONE;
    } else if (json_string_is(tool_choice, "required")) {
        if (!has_tools)
            return error_set(err, ERROR_INVALID, "tool_choice \"required\" needs tools");
        rules->choice = TOOL_CHOICE_REQUIRED;
    } else {
        return read_named_choice(rules, tool_choice, err);
    }
    return true;
}

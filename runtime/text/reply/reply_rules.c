#include "runtime/text/reply/reply_rules.h"

#include <string.h>

#include "base/json.h"
#include "runtime/text/grammar/schema/property_types.h"
#include "runtime/text/reply/formats/row.h"

enum {
    TYPE_STEPS = 2 * 1000 * 1000, /* For finding the types of all tools' properties. */
    BYTES_PER_PROPERTY = 128,
};

void reply_rules_release(struct reply_rules *rules)
{
    json_decref(MOVE(rules->argument_types));
    rules->held_bytes = 0;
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

static bool check_tool(const json_t *tool, const struct tool_format_row *row, struct error *err)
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
    if (row->has_bare_names && strpbrk(json_string_value(json_member(function, "name")), "<>"))
        return error_set(err, ERROR_INVALID,
                         "function.name cannot hold < or > in this model's calls");
    if (parameters && !json_is_object(parameters))
        return error_set(err, ERROR_INVALID, "function.parameters must be an object, not %s",
                         json_type_name(parameters));
    if (strict && !json_is_boolean(strict))
        return error_set(err, ERROR_INVALID, "function.strict must be a boolean, not %s",
                         json_type_name(strict));
    return true;
}

static bool check_tools(const json_t *tools, const struct tool_format_row *row, struct error *err)
{
    if (tools && !json_is_array(tools))
        return error_set(err, ERROR_INVALID, "tools must be a list, not %s", json_type_name(tools));
    if (json_array_size(tools) > MAX_TOOLS)
        return error_set(err, ERROR_INVALID, "tools has more than %d entries", MAX_TOOLS);
    for (size_t i = 0; i < json_array_size(tools); i++) {
        if (!check_tool(json_array_get(tools, i), row, err))
            return error_prefix(err, "tools[%zu]", i);
    }
    return true;
}

const json_t *reply_rules_function(const struct reply_rules *rules, size_t index)
{
    return json_member(json_array_get(rules->tools, index), "function");
}

bool reply_rules_allow(const struct reply_rules *rules, size_t index)
{
    return !(rules->excluded[index / CHAR_BIT] & 1U << index % CHAR_BIT);
}

/* Chat nests the name in `function`, and Responses does not. */
static const json_t *name_in(const json_t *reference)
{
    const json_t *function = json_member(reference, "function");
    return json_member(function ? function : reference, "name");
}

static bool allow_function(struct reply_rules *rules, const json_t *name, struct error *err)
{
    for (size_t i = 0; i < json_array_size(rules->tools); i++) {
        if (json_equal(json_member(reply_rules_function(rules, i), "name"), name)) {
            rules->excluded[i / CHAR_BIT] &= (uint8_t) ~(1U << i % CHAR_BIT);
            return true;
        }
    }
    return error_set(err, ERROR_INVALID, "tool_choice names %.*s, which is not among the tools",
                     MAX_FUNCTION_NAME_BYTES, json_string_value(name));
}

static bool read_mode(struct reply_rules *rules, const json_t *mode, size_t tool_count,
                      struct error *err)
{
    if (json_string_is(mode, "required") && tool_count == 0)
        return error_set(err, ERROR_INVALID, "tool_choice \"required\" needs tools");
    if (json_string_is(mode, "required"))
        rules->choice = TOOL_CHOICE_REQUIRED;
    else if (json_string_is(mode, "none"))
        rules->choice = TOOL_CHOICE_NONE;
    else if (!mode || json_string_is(mode, "auto"))
        rules->choice = tool_count > 0 ? TOOL_CHOICE_AUTO : TOOL_CHOICE_NONE;
    else
        return error_set(err, ERROR_INVALID,
                         "tool_choice must be \"none\", \"auto\", \"required\", a named function "
                         "or allowed_tools with one of those modes");
    return true;
}

static bool read_allowed_tools(struct reply_rules *rules, const json_t *tool_choice,
                               struct error *err)
{
    const json_t *nested = json_member(tool_choice, "allowed_tools");
    const json_t *allowed = json_member(nested ? nested : tool_choice, "tools");
    if (!json_is_array(allowed) || json_array_size(allowed) > MAX_TOOLS)
        return error_set(err, ERROR_INVALID, "allowed_tools.tools must be a list of up to %d tools",
                         MAX_TOOLS);
    for (size_t i = 0; i < json_array_size(allowed); i++) {
        const json_t *name = name_in(json_array_get(allowed, i));
        if (!json_is_string(name))
            return error_set(err, ERROR_INVALID, "allowed_tools.tools[%zu] names no function", i);
        if (!allow_function(rules, name, err))
            return false;
    }
    return read_mode(rules, json_member(nested ? nested : tool_choice, "mode"),
                     json_array_size(allowed), err);
}

static bool read_choice(struct reply_rules *rules, const json_t *tool_choice, struct error *err)
{
    bool lists = json_string_is(json_member(tool_choice, "type"), "allowed_tools");
    const json_t *name = json_member(json_member(tool_choice, "function"), "name");
    memset(rules->excluded, lists || json_is_string(name) ? UINT8_MAX : 0, sizeof rules->excluded);
    if (lists)
        return read_allowed_tools(rules, tool_choice, err);
    if (!json_is_string(name))
        return read_mode(rules, tool_choice, json_array_size(rules->tools), err);
    rules->choice = TOOL_CHOICE_NAMED;
    return allow_function(rules, name, err);
}

/* Of two tools with one name, the first gives the types. */
static bool find_argument_types(struct reply_rules *rules, struct error *err)
{
    size_t steps_left = TYPE_STEPS;
    rules->argument_types = json_object();
    for (size_t i = 0; i < json_array_size(rules->tools); i++) {
        const json_t *function = reply_rules_function(rules, i);
        const char *name = json_string_value(json_member(function, "name"));
        if (json_object_get(rules->argument_types, name))
            continue;
        json_t *types = property_types_new(json_member(function, "parameters"), &steps_left);
        if (json_object_set_new(rules->argument_types, name, types) != 0)
            return error_out_of_memory(err);
        const char *key;
        json_t *value;
        json_object_foreach (property_types_names(types), key, value)
            rules->held_bytes += BYTES_PER_PROPERTY + strlen(key);
    }
    return true;
}

bool reply_rules_read_tools(struct reply_rules *rules, const json_t *tools,
                            const json_t *tool_choice, bool parallel_calls, struct error *err)
{
    const struct tool_format_row *row = tool_format_row(rules->format.tools);
    reply_rules_release(rules);
    rules->tools = tools;
    rules->parallel_calls = parallel_calls;
    if (!check_tools(tools, row, err) || !read_choice(rules, tool_choice, err))
        return false;
    return !row->has_bare_values || rules->choice == TOOL_CHOICE_NONE ||
           find_argument_types(rules, err);
}

bool reply_rules_add_alias(struct reply_rules *rules, const char *alias, const char *name,
                           struct error *err)
{
    json_t *types = json_object_get(rules->argument_types, name);
    if (!types || json_object_get(rules->argument_types, alias))
        return true;
    rules->held_bytes += BYTES_PER_PROPERTY + strlen(alias);
    return json_object_set(rules->argument_types, alias, types) == 0 || error_out_of_memory(err);
}

#include "runtime/text/template/history/values.h"

#include <inttypes.h>

#include "base/json.h"
#include "runtime/text/template/jinja/values/print.h"

enum {
    SHORT_ID_LENGTH = 9 /* Mistral's. */
};

static void set_if_absent(struct workspace *space, struct dict *members, const char *key,
                          struct value value)
{
    if (!dict_find(space, members, value_string(text_of_string(key))))
        members_set(space, members, key, value);
}

static struct value function_value(const struct history *history, const json_t *function)
{
    struct workspace *space = history->space;
    struct dict members = members_read(space, function);
    if (history_needs(history, ADAPT_DESCRIBE_TOOLS)) {
        struct dict nothing = {0};
        members_set(space, &nothing, "type", value_string(TEXT("object")));
        members_set(space, &nothing, "properties", value_dict(space, (struct dict){0}));
        set_if_absent(space, &members, "description", value_string(TEXT("")));
        set_if_absent(space, &members, "parameters", value_dict(space, nothing));
    }
    return value_dict(space, members);
}

struct value history_tools_value(const struct history *history, const json_t *tools)
{
    struct workspace *space = history->space;
    struct list values = {0};
    for (size_t i = 0; i < json_array_size(tools) && !space->failed; i++) {
        const json_t *tool = json_array_get(tools, i);
        const json_t *function = json_member(tool, "function");
        struct dict members = members_read(space, tool);
        if (json_is_object(function))
            members_set(space, &members, "function", function_value(history, function));
        list_append(space, &values, value_dict(space, members));
    }
    return values.count > 0 ? value_list(VALUE_LIST, values) : value_none();
}

/* A hash, so that a call and its result still share their id. */
static struct value short_id(struct workspace *space, struct text id)
{
    if (id.length == SHORT_ID_LENGTH)
        return value_string(id);
    uint32_t hash = 0;
    for (size_t i = 0; i < id.length; i++)
        hash = hash * 31 + (uint8_t)id.bytes[i];
    struct text text = TEXT("");
    text_printf(space, &text, "c%08" PRIx32, hash);
    return value_string(text);
}

static struct value arguments_value(const struct history *history, const struct past_call *call)
{
    struct workspace *space = history->space;
    const struct json_style style = {.item_separator = TEXT(", "), .key_separator = TEXT(": ")};
    if (history_needs(history, ADAPT_STRING_ARGUMENTS))
        return value_string(call->arguments_text.length > 0
                                ? call->arguments_text
                                : value_to_json(space, call->arguments, &style));
    enum adaptation wraps = call->arguments.kind == VALUE_STRING ? ADAPT_WRAP_TEXT_ARGUMENTS
                                                                 : ADAPT_WRAP_OTHER_ARGUMENTS;
    if (call->arguments.kind == VALUE_DICT || !history_needs(history, wraps))
        return call->arguments;
    struct dict wrapper = {0};
    members_set(space, &wrapper, "arguments", call->arguments);
    return value_dict(space, wrapper);
}

static struct value calls_value(const struct history *history, struct past_call *call)
{
    struct workspace *space = history->space;
    struct list values = {0};
    for (; call && !space->failed; call = call->next) {
        members_set(space, &call->function, "arguments", arguments_value(history, call));
        if (history_needs(history, ADAPT_SHORT_IDS))
            members_set(space, &call->members, "id", short_id(space, call->id));
        members_set(space, &call->members, "type", value_string(TEXT("function")));
        members_set(space, &call->members, "function", value_dict(space, call->function));
        list_append(space, &values, value_dict(space, call->members));
    }
    return value_list(VALUE_LIST, values);
}

static void append_part(struct workspace *space, struct list *parts, const char *type,
                        struct value text)
{
    struct dict part = {0};
    members_set(space, &part, "type", value_string(text_of_string(type)));
    members_set(space, &part, type, text);
    list_append(space, parts, value_dict(space, part));
}

/* Templates that read parts still print a tool's result as one value. */
static bool keeps_parts(const struct history *history, const struct message *message)
{
    if (message_is_instruction(message))
        return history_needs(history, message == history->first ? ADAPT_LEADING_SYSTEM_PARTS
                                                                : ADAPT_LATER_SYSTEM_PARTS);
    return (message->role == ROLE_USER && history_needs(history, ADAPT_USER_PARTS)) ||
           (message->role == ROLE_ASSISTANT && history_needs(history, ADAPT_ASSISTANT_PARTS));
}

static struct value content_value(const struct history *history, const struct message *message)
{
    struct workspace *space = history->space;
    struct list parts = {0};
    if (history_needs(history, ADAPT_THINKING_PART) && message->role == ROLE_ASSISTANT &&
        value_is_true(message->reasoning))
        append_part(space, &parts, "thinking", message->reasoning);
    if (parts.count > 0 || (message->parts.count > 1 && keeps_parts(history, message))) {
        for (uint32_t i = 0; i < message->parts.count && !space->failed; i++)
            append_part(space, &parts, "text", message->parts.items[i]);
        return value_list(VALUE_LIST, parts);
    }
    struct text text = message_text(space, message);
    if (history_needs(history, ADAPT_ONLY_PARTS)) {
        append_part(space, &parts, "text", value_string(text));
        return value_list(VALUE_LIST, parts);
    }
    bool is_null = text.length == 0 && message->calls && history_needs(history, ADAPT_NULL_CONTENT);
    return is_null ? value_none() : value_string(text);
}

/* A rewrite may have taken the calls out of a message. */
static struct dict without_calls(struct workspace *space, struct dict members)
{
    uint32_t calls = list_find(space, members.keys, value_string(TEXT("tool_calls")));
    if (calls == members.keys.count)
        return members;
    struct dict rest = {0};
    for (uint32_t i = 0; i < members.keys.count; i++) {
        if (i != calls)
            dict_add(space, &rest, members.keys.items[i], members.values.items[i]);
    }
    return rest;
}

static struct value message_value(const struct history *history, const struct message *message)
{
    struct workspace *space = history->space;
    struct dict members =
        message->calls ? message->members : without_calls(space, message->members);
    /* Not the client's text: templates spell control tokens with it, as in '<|' + role + '|>'. */
    members_set(space, &members, "role", value_string(text_of_string(role_name(message->role))));
    members_set(space, &members, "content", content_value(history, message));
    if (message->reasoning.kind == VALUE_STRING) {
        members_set(space, &members, "reasoning", message->reasoning);
        members_set(space, &members, "reasoning_content", message->reasoning);
    }
    if (history_needs(history, ADAPT_THINKING_MEMBER) && value_is_true(message->reasoning))
        members_set(space, &members, "thinking", message->reasoning);
    if (history_needs(history, ADAPT_SHORT_IDS) && message->role == ROLE_TOOL)
        members_set(space, &members, "tool_call_id", short_id(space, message->call_id));
    if (message->calls)
        members_set(space, &members, "tool_calls", calls_value(history, message->calls));
    return value_dict(space, members);
}

struct value history_messages_value(const struct history *history)
{
    struct workspace *space = history->space;
    struct list values = {0};
    for (const struct message *next = history->first; next && !space->failed; next = next->next)
        list_append(space, &values, message_value(history, next));
    return value_list(VALUE_LIST, values);
}

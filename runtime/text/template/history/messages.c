#include "runtime/text/template/history/messages.h"

#include "base/arithmetic.h"
#include "base/json.h"

struct message_reader {
    struct workspace *space;
    const struct message_style *style;
    size_t index;
};

static void set_member(struct workspace *space, struct dict *dict, const char *key,
                       struct value value)
{
    dict_set(space, dict, value_string(text_of_string(key)), value);
}

/* A null member is an absent one, and templates ask `"tool_calls" in message`. */
static struct dict members_of(struct workspace *space, const json_t *object)
{
    struct dict dict = {0};
    const char *key;
    size_t length;
    json_t *member;
    json_object_keylen_foreach ((json_t *)object, key, length, member) {
        struct text name = text_of_bytes(space, key, length, true);
        bool has_no_calls = text_is(name, "tool_calls") && json_array_size(member) == 0;
        if (!json_is_null(member) && !has_no_calls)
            dict_add(space, &dict, value_string(name), value_from_json(space, member, true));
    }
    return dict;
}

/* Templates spell control tokens with the role, as in '<|' + role + '|>'. */
static const char *read_role(const struct message_reader *reader, const json_t *role)
{
    static const char *const roles[] = {"system", "developer", "user", "assistant", "tool"};
    if (json_string_is(role, "developer") && !reader->style->developer_role)
        return "system";
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        if (json_string_is(role, roles[i]))
            return roles[i];
    }
    workspace_refuse(reader->space,
                     "messages[%zu].role must be system, developer, user, assistant or tool",
                     reader->index);
    return "";
}

static struct text read_part(const struct message_reader *reader, const json_t *parts, size_t index)
{
    const json_t *part = json_array_get(parts, index);
    const json_t *type = json_member(part, "type");
    const json_t *text = json_member(part, "text");
    if (json_string_is(type, "refusal"))
        text = json_member(part, "refusal");
    else if (json_is_string(type) && !json_string_is(type, "text"))
        workspace_refuse(reader->space,
                         "messages[%zu].content[%zu] has the type %.40s; only text is supported",
                         reader->index, index, json_string_value(type));

    if (json_is_string(text))
        return value_to_text(reader->space, value_from_json(reader->space, text, true));
    workspace_refuse(reader->space, "messages[%zu].content[%zu].text must be a string, not %s",
                     reader->index, index, json_type_name(text));
    return TEXT("");
}

static struct value read_content(const struct message_reader *reader, const json_t *content,
                                 bool keeps_parts)
{
    struct workspace *space = reader->space;
    if (json_is_string(content))
        return value_from_json(space, content, true);
    if (content && !json_is_array(content))
        workspace_refuse(space, "messages[%zu].content must be a string or a list of parts, not %s",
                         reader->index, json_type_name(content));

    keeps_parts &= json_array_size(content) > 1;
    struct text joined = TEXT("");
    struct list parts = {0};
    for (size_t i = 0; i < json_array_size(content) && !space->failed; i++) {
        struct text text = read_part(reader, content, i);
        if (keeps_parts) {
            struct dict part = {0};
            set_member(space, &part, "type", value_string(TEXT("text")));
            set_member(space, &part, "text", value_string(text));
            list_append(space, &parts, value_dict(space, part));
        } else {
            text_append(space, &joined, i > 0 ? TEXT("\n") : TEXT(""));
            text_append(space, &joined, text);
        }
    }
    return keeps_parts ? value_list(VALUE_LIST, parts) : value_string(joined);
}

static struct value read_arguments(const struct message_reader *reader, const json_t *arguments,
                                   size_t call_index)
{
    struct workspace *space = reader->space;
    if (!arguments || json_string_is(arguments, ""))
        return reader->style->string_arguments ? value_string(TEXT("{}"))
                                               : value_dict(space, (struct dict){0});
    if (!json_is_string(arguments))
        return value_from_json(space, arguments, true);

    struct error err;
    json_t *parsed = json_parse(json_string_value(arguments), json_string_length(arguments), &err);
    if (!parsed) {
        error_prefix(&err, "messages[%zu].tool_calls[%zu].function.arguments", reader->index,
                     call_index);
        workspace_fail_with(space, &err);
        return value_none();
    }
    const json_t *kept = workspace_keep_json(space, parsed);
    return value_from_json(space, reader->style->string_arguments ? arguments : kept, true);
}

static struct value read_calls(const struct message_reader *reader, const json_t *calls)
{
    struct workspace *space = reader->space;
    struct list values = {0};
    for (size_t i = 0; i < json_array_size(calls) && !space->failed; i++) {
        const json_t *call = json_array_get(calls, i);
        const json_t *function = json_member(call, "function");
        if (!json_is_string(json_member(function, "name")))
            workspace_refuse(space, "messages[%zu].tool_calls[%zu].function.name must be a string",
                             reader->index, i);

        struct dict function_members = members_of(space, function);
        set_member(space, &function_members, "arguments",
                   read_arguments(reader, json_member(function, "arguments"), i));
        struct dict call_members = members_of(space, call);
        set_member(space, &call_members, "type", value_string(TEXT("function")));
        set_member(space, &call_members, "function", value_dict(space, function_members));
        list_append(space, &values, value_dict(space, call_members));
    }
    return value_list(VALUE_LIST, values);
}

/* Clients and templates each use one of two names for it. */
static void read_reasoning(const struct message_reader *reader, const json_t *message,
                           struct dict *members)
{
    const json_t *reasoning = json_member(message, "reasoning");
    if (json_string_length(reasoning) == 0 && json_member(message, "reasoning_content"))
        reasoning = json_member(message, "reasoning_content");
    if (!reasoning)
        return;
    if (!json_is_string(reasoning))
        workspace_refuse(reader->space, "messages[%zu].reasoning must be a string, not %s",
                         reader->index, json_type_name(reasoning));
    struct value value = value_from_json(reader->space, reasoning, true);
    set_member(reader->space, members, "reasoning", value);
    set_member(reader->space, members, "reasoning_content", value);
}

static struct value read_message(const struct message_reader *reader, const json_t *message)
{
    struct workspace *space = reader->space;
    if (!json_is_object(message))
        workspace_refuse(space, "messages[%zu] must be an object, not %s", reader->index,
                         json_type_name(message));
    struct dict members = members_of(space, message);
    const json_t *role = json_member(message, "role");
    set_member(space, &members, "role", value_string(text_of_string(read_role(reader, role))));

    /* Templates that read parts still print a tool's result as one value. */
    bool keeps_parts = reader->style->content_parts && !json_string_is(role, "tool");
    set_member(space, &members, "content",
               read_content(reader, json_member(message, "content"), keeps_parts));
    read_reasoning(reader, message, &members);

    const json_t *calls = json_member(message, "tool_calls");
    if (calls && !json_is_array(calls))
        workspace_refuse(space, "messages[%zu].tool_calls must be a list, not %s", reader->index,
                         json_type_name(calls));
    if (json_array_size(calls) > 0)
        set_member(space, &members, "tool_calls", read_calls(reader, calls));
    return value_dict(space, members);
}

struct list messages_to_values(struct workspace *space, const json_t *messages,
                               const struct message_style *style)
{
    if (json_array_size(messages) == 0)
        workspace_refuse(space, "messages must be a list of at least one message");
    struct list values = {0};
    struct message_reader reader = {.space = space, .style = style};
    for (; reader.index < json_array_size(messages) && !space->failed; reader.index++)
        list_append(space, &values, read_message(&reader, json_array_get(messages, reader.index)));
    return values;
}

struct value tools_to_value(struct workspace *space, const json_t *tools)
{
    struct list values = {0};
    for (size_t i = 0; i < json_array_size(tools) && !space->failed; i++) {
        const json_t *tool = json_array_get(tools, i);
        const json_t *function = json_member(tool, "function");
        struct dict members = members_of(space, tool);
        if (json_is_object(function))
            set_member(space, &members, "function", value_dict(space, members_of(space, function)));
        list_append(space, &values, value_dict(space, members));
    }
    return values.count > 0 ? value_list(VALUE_LIST, values) : value_none();
}

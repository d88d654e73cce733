/* From a request's JSON to the messages of messages.h. */
#include "base/allowance.h"
#include "base/json.h"
#include "runtime/text/template/history/messages.h"

#define IMAGE_NOTE "[An image is left out here, because this model cannot see images.]"

struct message_reader {
    struct workspace *space;
    size_t index;
    struct message *message;
};

/* Empty for anything but a string. */
static struct text client_text(struct workspace *space, const json_t *string)
{
    return json_is_string(string)
               ? text_of_bytes(space, json_string_value(string), json_string_length(string), true)
               : TEXT("");
}

/* A null member is an absent one, and templates ask `"tool_calls" in message`. */
struct dict members_read(struct workspace *space, const json_t *object)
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

static enum role read_role(const struct message_reader *reader, const json_t *name)
{
    for (enum role role = ROLE_SYSTEM; role <= ROLE_TOOL; role++) {
        if (json_string_is(name, role_name(role)))
            return role;
    }
    if (!json_string_is(name, "function")) /* A result, in OpenAI's older shape. */
        workspace_refuse(reader->space,
                         "messages[%zu].role must be system, developer, user, assistant or tool",
                         reader->index);
    return ROLE_TOOL;
}

/* Some clients send the same reasoning in a field and in a part. */
static void add_reasoning(const struct message_reader *reader, struct text text)
{
    struct value *reasoning = &reader->message->reasoning;
    if (reasoning->kind == VALUE_STRING && !text_equal(reasoning->text, text))
        text = paragraphs(reader->space, reasoning->text, text);
    *reasoning = value_string(text);
}

/* Clients and templates each use one of two names for it. */
static void read_reasoning(const struct message_reader *reader, const json_t *message)
{
    const json_t *reasoning = json_member(message, "reasoning");
    if (json_string_length(reasoning) == 0 && json_member(message, "reasoning_content"))
        reasoning = json_member(message, "reasoning_content");
    if (json_is_string(reasoning))
        add_reasoning(reader, client_text(reader->space, reasoning));
    else if (reasoning)
        workspace_refuse(reader->space, "messages[%zu].reasoning must be a string, not %s",
                         reader->index, json_type_name(reasoning));
}

static struct text read_part_text(const struct message_reader *reader, size_t index,
                                  const json_t *holder, const char *key)
{
    const json_t *text = json_member(holder, key);
    if (!json_is_string(text))
        workspace_refuse(reader->space, "messages[%zu].content[%zu].%s must be a string, not %s",
                         reader->index, index, key, json_type_name(text));
    return client_text(reader->space, text);
}

/* Anthropic's is a string, and Mistral's a list of text parts. */
static void read_thinking_part(const struct message_reader *reader, const json_t *part,
                               size_t index)
{
    const json_t *pieces = json_member(part, "thinking");
    if (!json_is_array(pieces))
        add_reasoning(reader, read_part_text(reader, index, part, "thinking"));
    for (size_t i = 0; i < json_array_size(pieces) && !reader->space->failed; i++)
        add_reasoning(reader, read_part_text(reader, index, json_array_get(pieces, i), "text"));
}

static void add_part(const struct message_reader *reader, struct text text)
{
    list_append(reader->space, &reader->message->parts, value_string(text));
}

static bool is_image(const json_t *type)
{
    return json_string_is(type, "image_url") || json_string_is(type, "image") ||
           json_string_is(type, "input_image");
}

static void read_part(const struct message_reader *reader, const json_t *part, size_t index)
{
    const json_t *type = json_member(part, "type");
    enum role role = reader->message->role;
    if (!json_is_string(type) || json_string_is(type, "text"))
        add_part(reader, read_part_text(reader, index, part, "text"));
    else if (json_string_is(type, "refusal"))
        add_part(reader, read_part_text(reader, index, part, "refusal"));
    else if (role == ROLE_ASSISTANT && json_string_is(type, "thinking"))
        read_thinking_part(reader, part, index);
    else if (role == ROLE_TOOL && is_image(type)) /* Nobody could take it out of the history. */
        add_part(reader, TEXT(IMAGE_NOTE));
    else if (role != ROLE_ASSISTANT || !json_string_is(type, "redacted_thinking"))
        workspace_refuse(reader->space,
                         "messages[%zu].content[%zu] has the type %.40s; only text is supported",
                         reader->index, index, json_string_value(type));
}

static void read_content(const struct message_reader *reader, const json_t *message)
{
    struct workspace *space = reader->space;
    const json_t *content = json_member(message, "content");
    if (json_is_string(content))
        add_part(reader, client_text(space, content));
    else if (content && !json_is_array(content))
        workspace_refuse(space, "messages[%zu].content must be a string or a list of parts, not %s",
                         reader->index, json_type_name(content));
    for (size_t i = 0; i < json_array_size(content) && !space->failed; i++)
        read_part(reader, json_array_get(content, i), i);

    struct text refusal = client_text(space, json_member(message, "refusal"));
    if (refusal.length > 0)
        message_add_text(space, reader->message, refusal);
}

/* A model may have written anything here, and its client sends that back. */
static struct value read_arguments(const struct message_reader *reader, const json_t *arguments,
                                   size_t call_index)
{
    struct workspace *space = reader->space;
    if (!arguments || json_string_is(arguments, ""))
        return value_dict(space, (struct dict){0});
    if (!json_is_string(arguments))
        return value_from_json(space, arguments, true);

    struct error err;
    json_t *parsed = json_parse(json_string_value(arguments), json_string_length(arguments), &err);
    if (parsed)
        return value_from_json(space, workspace_keep_json(space, parsed), true);
    if (err.code == ERROR_MEMORY || !allowance_check(&err)) {
        error_prefix(&err, "messages[%zu].tool_calls[%zu].function.arguments", reader->index,
                     call_index);
        workspace_fail_with(space, &err);
    }
    return value_string(client_text(space, arguments));
}

static struct past_call *read_call(const struct message_reader *reader, const json_t *sent,
                                   const json_t *function, size_t index)
{
    struct workspace *space = reader->space;
    const json_t *arguments = json_member(function, "arguments");
    if (!function) { /* A custom tool takes free text. */
        function = json_member(sent, "custom");
        arguments = json_member(function, "input");
    }
    if (!json_is_string(json_member(function, "name")))
        workspace_refuse(space, "messages[%zu].tool_calls[%zu].function.name must be a string",
                         reader->index, index);
    struct past_call *call = workspace_allocate(space, sizeof *call);
    if (call)
        *call = (struct past_call){
            .members = members_read(space, sent),
            .function = members_read(space, function),
            .id = client_text(space, json_member(sent, "id")),
            .name = client_text(space, json_member(function, "name")),
            .arguments = read_arguments(reader, arguments, index),
            .arguments_text = client_text(space, arguments),
        };
    return call;
}

static void read_calls(const struct message_reader *reader, const json_t *message)
{
    const json_t *calls = json_member(message, "tool_calls");
    if (calls && !json_is_array(calls))
        workspace_refuse(reader->space, "messages[%zu].tool_calls must be a list, not %s",
                         reader->index, json_type_name(calls));
    struct past_call **place = &reader->message->calls;
    const json_t *older_call = json_member(message, "function_call");
    if (json_is_object(older_call) && json_array_size(calls) == 0)
        *place = read_call(reader, NULL, older_call, 0);
    for (size_t i = 0; i < json_array_size(calls); i++) {
        const json_t *call = json_array_get(calls, i);
        *place = read_call(reader, call, json_member(call, "function"), i);
        if (!*place)
            return;
        place = &(*place)->next;
    }
}

static void read_message(const struct message_reader *reader, const json_t *sent)
{
    struct workspace *space = reader->space;
    if (!json_is_object(sent))
        workspace_refuse(space, "messages[%zu] must be an object, not %s", reader->index,
                         json_type_name(sent));
    reader->message->members = members_read(space, sent);
    reader->message->role = read_role(reader, json_member(sent, "role"));
    reader->message->call_id = client_text(space, json_member(sent, "tool_call_id"));
    read_reasoning(reader, sent);
    read_content(reader, sent);
    read_calls(reader, sent);
}

struct message *messages_read(struct workspace *space, const json_t *messages)
{
    if (json_array_size(messages) == 0)
        workspace_refuse(space, "messages must be a list of at least one message");
    struct message *first = NULL;
    struct message **place = &first;
    for (size_t i = 0; i < json_array_size(messages); i++) {
        struct message_reader reader = {space, i,
                                        message_insert(space, place, ROLE_USER, TEXT(""))};
        if (!reader.message)
            break;
        read_message(&reader, json_array_get(messages, i));
        place = &reader.message->next;
    }
    return space->failed ? NULL : first;
}

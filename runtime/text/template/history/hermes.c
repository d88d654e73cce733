/* Tools, calls and results as text in Hermes' form, for a template that has no place for them. */
#include "runtime/text/template/history/rewrites.h"
#include "runtime/text/template/jinja/values/print.h"

static void append_json(struct workspace *space, struct text *text, struct value value)
{
    const struct json_style style = {.item_separator = TEXT(", "), .key_separator = TEXT(": ")};
    text_append(space, text, value_to_json(space, value, &style));
}

void write_tools_as_text(struct history *history)
{
    struct workspace *space = history->space;
    if (history->tools.kind != VALUE_LIST)
        return;
    struct text text = TEXT("# Tools\n\nYou can call these functions:\n<tools>\n");
    for (uint32_t i = 0; i < history->tools.list.count && !space->failed; i++) {
        append_json(space, &text, history->tools.list.items[i]);
        text_append(space, &text, TEXT("\n"));
    }
    text_append(
        space, &text,
        TEXT("</tools>\n\nTo call one, write its name and arguments as JSON, like this:\n"
             "<tool_call>\n{\"name\": \"function_name\", \"arguments\": {\"key\": \"value\"}}"
             "\n</tool_call>\nIts result comes back in <tool_response> tags."));
    history->tools = value_none();

    if (message_is_instruction(history->first))
        message_add_text(space, history->first, text);
    else
        message_insert(space, &history->first, ROLE_SYSTEM, text);
}

static void write_calls(struct workspace *space, struct message *message)
{
    struct text text = message_text(space, message);
    for (const struct past_call *call = message->calls; call; call = call->next) {
        text_append(space, &text, text.length > 0 ? TEXT("\n") : TEXT(""));
        text_append(space, &text, TEXT("<tool_call>\n{\"name\": "));
        append_json(space, &text, value_string(call->name));
        text_append(space, &text, TEXT(", \"arguments\": "));
        append_json(space, &text, call->arguments);
        text_append(space, &text, TEXT("}\n</tool_call>"));
    }
    message_set_text(space, message, text);
    message->calls = NULL;
}

/* A run of results becomes one user's turn. */
static void write_results(struct workspace *space, struct message *first)
{
    struct text text = TEXT("");
    struct message *result = first;
    for (; message_is(result, ROLE_TOOL); result = result->next) {
        text_append(space, &text, result == first ? TEXT("") : TEXT("\n"));
        text_append(space, &text, TEXT("<tool_response>\n"));
        text_append(space, &text, message_text(space, result));
        text_append(space, &text, TEXT("\n</tool_response>"));
    }
    *first = (struct message){.next = result, .role = ROLE_USER};
    message_set_text(space, first, text);
}

void write_calls_as_text(struct history *history)
{
    bool has_called = false;
    for (struct message *message = history->first; message; message = message->next) {
        if (message->calls) {
            write_calls(history->space, message);
            has_called = true;
        }
        if (message->role == ROLE_TOOL && has_called)
            write_results(history->space, message);
    }
}

/* A client that shortens its history may cut a call from its result. */
void write_stray_results_as_text(struct history *history)
{
    bool follows_call = false;
    for (struct message *message = history->first; message; message = message->next) {
        if (message->role != ROLE_TOOL)
            follows_call = message->calls != NULL;
        else if (!follows_call)
            write_results(history->space, message);
    }
}

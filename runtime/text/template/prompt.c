#include "runtime/text/template/prompt.h"

#include "base/json.h"
#include "runtime/text/template/jinja/library/operations.h"
#include "runtime/text/template/jinja/values/string_operations.h"

/* Follows the final message, to show where the template puts its end and whether it trims it. */
#define END_MARK "END_OF_THE_FINAL_MESSAGE"

struct message_style prompt_style_of(const struct jinja *jinja)
{
    return (struct message_style){
        .developer_role = jinja_mentions(jinja, "developer"),
        .content_parts = jinja_mentions(jinja, "text"),
    };
}

static void set_all(struct workspace *space, struct dict *variables, struct value source)
{
    for (uint32_t i = 0; source.kind == VALUE_DICT && i < source.dict->keys.count; i++)
        dict_set(space, variables, source.dict->keys.items[i], source.dict->values.items[i]);
}

static struct dict gather_variables(struct workspace *space, struct list messages,
                                    const json_t *named_tokens, const struct chat *chat)
{
    struct dict variables = {0};
    dict_set(space, &variables, value_string(TEXT("documents")), value_none());
    set_all(space, &variables, value_from_json(space, named_tokens, false));
    set_all(space, &variables, value_from_json(space, chat->variables, true));
    dict_set(space, &variables, value_string(TEXT("messages")), value_list(VALUE_LIST, messages));
    dict_set(space, &variables, value_string(TEXT("tools")), tools_to_value(space, chat->tools));
    dict_set(space, &variables, value_string(TEXT("add_generation_prompt")),
             value_boolean(chat->add_generation_prompt));
    return variables;
}

/* Returns the text that is to be continued, as it was. */
static struct text mark_final_message(struct workspace *space, struct list messages)
{
    if (space->failed)
        return TEXT("");
    struct value holder = messages.items[messages.count - 1];
    struct value key = value_string(TEXT("content"));
    struct value content = value_item(space, holder, key);
    if (content.kind == VALUE_LIST) {
        holder = content.list.items[content.list.count - 1];
        key = value_string(TEXT("text"));
        content = value_item(space, holder, key);
    }
    dict_set(space, holder.dict, key,
             value_operate(space, OPERATION_ADD, content, value_string(TEXT(END_MARK " "))));
    return value_to_text(space, content);
}

static struct text cut_at_mark(struct workspace *space, struct text text)
{
    size_t at = text_find_last(space, text, TEXT(END_MARK));
    if (at == TEXT_NOT_FOUND)
        workspace_refuse(
            space, "continue_final_message: the chat template does not print the final message");
    struct text kept = text_slice(text, 0, at);
    bool was_trimmed = !text_starts_with(text_from(text, at), TEXT(END_MARK " "));
    return was_trimmed ? text_strip(space, kept, TEXT_END, value_none()) : kept;
}

static enum chat_thinking find_thinking(struct workspace *space, struct text prompt,
                                        struct text continued)
{
    if (text_strip(space, continued, TEXT_END, value_none()).length > 0) {
        size_t opening = text_find_last(space, continued, TEXT("<think>"));
        if (opening == TEXT_NOT_FOUND)
            return CHAT_THINKING_OVER;
        size_t closing = text_find(space, text_from(continued, opening), TEXT("</think>"));
        return closing == TEXT_NOT_FOUND ? CHAT_THINKING_OPEN : CHAT_THINKING_OVER;
    }
    prompt = text_strip(space, prompt, TEXT_END, value_none());
    if (prompt.length == 0 || text_is_from_client(prompt, prompt.length - 1))
        return CHAT_THINKING_UNDECIDED;
    if (text_ends_with(prompt, TEXT("<think>")))
        return CHAT_THINKING_OPEN;
    return text_ends_with(prompt, TEXT("</think>")) ? CHAT_THINKING_OVER : CHAT_THINKING_UNDECIDED;
}

static struct prompt_text render(struct workspace *space, const struct jinja *jinja,
                                 const struct message_style *style, const json_t *named_tokens,
                                 const struct chat *chat)
{
    if (chat->continue_final_message && chat->add_generation_prompt)
        workspace_refuse(space,
                         "continue_final_message and add_generation_prompt exclude each other");
    if (chat->variables && !json_is_object(chat->variables))
        workspace_refuse(space, "chat_template_kwargs must be an object");

    struct list messages = messages_to_values(space, chat->messages, style);
    struct text continued =
        chat->continue_final_message ? mark_final_message(space, messages) : TEXT("");
    struct text text =
        jinja_render(jinja, space, gather_variables(space, messages, named_tokens, chat));
    if (chat->continue_final_message)
        text = cut_at_mark(space, text);
    return (struct prompt_text){text, find_thinking(space, text, continued)};
}

static bool has_tool_calls(const json_t *messages)
{
    for (size_t i = 0; i < json_array_size(messages); i++) {
        if (json_array_size(json_member(json_array_get(messages, i), "tool_calls")) > 0)
            return true;
    }
    return false;
}

struct prompt_text prompt_render(struct workspace *space, const struct jinja *jinja,
                                 struct message_style style, const json_t *named_tokens,
                                 const struct chat *chat)
{
    struct prompt_text prompt = render(space, jinja, &style, named_tokens, chat);
    if (!space->failed || space->error.code == ERROR_MEMORY || !has_tool_calls(chat->messages))
        return prompt;

    /* A few templates, such as DeepSeek's, join a call's arguments to strings. */
    struct error first_error = space->error;
    workspace_release(space);
    style.string_arguments = true;
    prompt = render(space, jinja, &style, named_tokens, chat);
    if (space->failed)
        space->error = first_error;
    return prompt;
}

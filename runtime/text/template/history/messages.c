#include "runtime/text/template/history/messages.h"

#include "base/arithmetic.h"
#include "runtime/text/template/jinja/values/string_operations.h"

void members_set(struct workspace *space, struct dict *members, const char *key, struct value value)
{
    dict_set(space, members, value_string(text_of_string(key)), value);
}

const char *role_name(enum role role)
{
    static const char *const names[] = {
        [ROLE_SYSTEM] = "system",       [ROLE_DEVELOPER] = "developer", [ROLE_USER] = "user",
        [ROLE_ASSISTANT] = "assistant", [ROLE_TOOL] = "tool",
    };
    return names[role];
}

struct message *message_insert(struct workspace *space, struct message **place, enum role role,
                               struct text text)
{
    struct message *message = workspace_allocate(space, sizeof *message);
    if (!message)
        return NULL;
    *message = (struct message){.next = *place, .role = role};
    if (text.length > 0)
        message_set_text(space, message, text);
    *place = message;
    return message;
}

struct text message_text(struct workspace *space, const struct message *message)
{
    return text_join(space, message->parts, TEXT("\n"));
}

void message_set_text(struct workspace *space, struct message *message, struct text text)
{
    message->parts = (struct list){0};
    list_append(space, &message->parts, value_string(text));
}

void message_add_text(struct workspace *space, struct message *message, struct text text)
{
    message_set_text(space, message, paragraphs(space, message_text(space, message), text));
}

void message_prepend_text(struct workspace *space, struct message *message, struct text text)
{
    message_set_text(space, message, paragraphs(space, text, message_text(space, message)));
}

/* The role counts as the client's, so that the tags are plain text for every tokenizer. */
struct text text_of_role(struct workspace *space, enum role role, struct text words)
{
    struct text name = text_of_string(role_name(role));
    name.from_client = true;
    const struct text pieces[] = {TEXT("<"),    name, TEXT(">\n"), words,
                                  TEXT("\n</"), name, TEXT(">")};
    struct text tagged = TEXT("");
    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        text_append(space, &tagged, pieces[i]);
    return tagged;
}

struct text paragraphs(struct workspace *space, struct text first, struct text second)
{
    if (first.length > 0 && second.length > 0)
        text_append(space, &first, TEXT("\n\n"));
    text_append(space, &first, second);
    return first;
}

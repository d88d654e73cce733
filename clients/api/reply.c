#include "clients/api/reply.h"

#include <string.h>

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* A name cannot be mistaken for a part of a string, where its closing quote would be escaped. */
const char *reply_peek(const char *text, const char *quoted_name)
{
    while ((text = strstr(text, quoted_name))) {
        text = skip_spaces(text + strlen(quoted_name));
        if (*text == ':')
            return skip_spaces(text + 1);
    }
    return NULL;
}

/* \u0000 becomes \u2400, the symbol for NUL. */
static void replace_nul_escapes(char *text)
{
    for (char *escape = strchr(text, '\\'); escape && escape[1];
         escape = strchr(escape + 2, '\\')) {
        if (strncmp(escape, "\\u0000", strlen("\\u0000")) == 0) {
            escape[2] = '2';
            escape[3] = '4';
        }
    }
}

json_t *reply_parse(const char *text, size_t length, struct error *err)
{
    SCOPED_BUFFER copy = {0};
    buffer_append(&copy, text, length);
    if (!buffer_check(&copy, err))
        return NULL;
    replace_nul_escapes(copy.data);
    json_t *reply = json_parse(copy.data, copy.length, err);
    if (!reply)
        error_prefix(err, "the server's reply");
    return reply;
}

bool reply_check(const char *text, size_t length, struct error *err)
{
    if (!reply_peek(text, "\"error\""))
        return true;
    SCOPED_JSON *reply = reply_parse(text, length, err);
    if (!reply)
        return false;
    const json_t *error = json_member(reply, "error");
    if (!error)
        return true;
    const char *message =
        json_string_value(json_is_object(error) ? json_member(error, "message") : error);
    return error_set(err, ERROR_INVALID, "%s", message ? message : "the server reports an error");
}

void reply_explain_refusal(const char *text, size_t length, struct error *err)
{
    if (!reply_check(text, length, err))
        return;
    SCOPED_JSON *reply = reply_parse(text, length, err);
    const char *message = json_string_value(json_member(reply, "message")); /* As SGLang has it. */
    if (message)
        error_write(err, ERROR_INVALID, "%s", message);
    else
        error_write(err, ERROR_INVALID, "%.200s", text);
}

json_t *reply_choice(const json_t *reply)
{
    return json_array_get(json_member(reply, "choices"), 0);
}

static json_t *first_string(json_t *preferred, json_t *other)
{
    json_t *value = preferred ? preferred : other;
    return json_is_string(value) ? value : NULL;
}

static json_t *message_member(const json_t *choice, const char *name)
{
    const json_t *delta = json_member(choice, "delta");
    return json_member(delta ? delta : json_member(choice, "message"), name);
}

json_t *choice_content(const json_t *choice)
{
    return first_string(json_member(choice, "text"), message_member(choice, "content"));
}

json_t *choice_reasoning(const json_t *choice)
{
    return first_string(message_member(choice, "reasoning"),
                        message_member(choice, "reasoning_content"));
}

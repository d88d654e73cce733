/* A request's messages, checked. All their text is marked as the client's, and lives in a
 * workspace or in the request. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "runtime/text/template/jinja/values/value.h"

enum role {
    ROLE_SYSTEM,
    ROLE_DEVELOPER,
    ROLE_USER,
    ROLE_ASSISTANT,
    ROLE_TOOL,
};

struct past_call {
    struct past_call *next;
    struct dict members;  /* As sent, for whatever else a template may read. */
    struct dict function; /* Likewise. */
    struct text id;
    struct text name;
    struct value arguments;     /* Parsed; if they are not JSON, their text. */
    struct text arguments_text; /* Empty unless they came as a string. */
};

struct message {
    struct message *next;
    struct dict members; /* As sent. */
    enum role role;
    struct list parts;       /* Strings. */
    struct value reasoning;  /* A string, or undefined. */
    struct past_call *calls; /* Or NULL. */
    struct text call_id;     /* Of a tool's result. */
};

/* The first of them. Errors name the place, as in messages[2].content. */
struct message *messages_read(struct workspace *space, const json_t *messages);
/* An object's members, without the null ones. */
struct dict members_read(struct workspace *space, const json_t *object);
void members_set(struct workspace *space, struct dict *members, const char *key,
                 struct value value);

const char *role_name(enum role role);

/* These accept NULL, which has no role. */
static inline bool message_is(const struct message *message, enum role role)
{
    return message && message->role == role;
}

static inline bool message_is_instruction(const struct message *message)
{
    return message_is(message, ROLE_SYSTEM) || message_is(message, ROLE_DEVELOPER);
}

/* Puts a new message at `*place`, before the one that is there. NULL after a failure. */
struct message *message_insert(struct workspace *space, struct message **place, enum role role,
                               struct text text);
struct text message_text(struct workspace *space, const struct message *message);
void message_set_text(struct workspace *space, struct message *message, struct text text);
/* These add a paragraph to its text. */
void message_add_text(struct workspace *space, struct message *message, struct text text);
void message_prepend_text(struct workspace *space, struct message *message, struct text text);
/* Says in tags whose words these are, so that they can stand in another's message. */
struct text text_of_role(struct workspace *space, enum role role, struct text words);
/* The two with a blank line between them, unless one is empty. */
struct text paragraphs(struct workspace *space, struct text first, struct text second);

/* Rewrites of who speaks when. */
#include "runtime/text/template/history/rewrites.h"
#include "runtime/text/template/jinja/values/string_operations.h"

/* Stands for an answer that never came. Templates that need one refuse it if it is empty. */
#define NO_ANSWER "..."

static struct message **after_leading_system(struct history *history)
{
    struct message **place = &history->first;
    while (message_is_instruction(*place))
        place = &(*place)->next;
    return place;
}

static void join_next(struct workspace *space, struct message *message)
{
    const struct message *next = message->next;
    message_add_text(space, message, message_text(space, next));
    if (message->reasoning.kind != VALUE_STRING)
        message->reasoning = next->reasoning;
    else if (next->reasoning.kind == VALUE_STRING)
        message->reasoning.text = paragraphs(space, message->reasoning.text, next->reasoning.text);
    message->calls = message->calls ? message->calls : next->calls;
    message->next = next->next;
}

void rename_developers(struct history *history)
{
    for (struct message *message = history->first; message; message = message->next) {
        if (message->role == ROLE_DEVELOPER)
            message->role = ROLE_SYSTEM;
    }
}

void drop_empty_answers(struct history *history)
{
    for (struct message **place = &history->first; *place;) {
        struct message *message = *place;
        struct text text = message_text(history->space, message);
        bool says_nothing = message->role == ROLE_ASSISTANT && !message->calls &&
                            text_strip(history->space, text, TEXT_END, value_none()).length == 0;
        if (says_nothing && !value_is_true(message->reasoning)) {
            *place = message->next;
            continue;
        }
        if (says_nothing && !history_needs(history, ADAPT_THINKING_PART))
            message_set_text(history->space, message, TEXT(NO_ANSWER));
        place = &message->next;
    }
}

void join_leading_system(struct history *history)
{
    struct message *first = history->first;
    while (message_is_instruction(first) && message_is_instruction(first->next))
        join_next(history->space, first);
}

/* It stays in its place, since at the top it would change every later position. After a result it
 * joins that: as a user's turn it would make templates drop the reasoning before it. */
static void fold_system_after(struct workspace *space, struct message *previous)
{
    struct message *message = previous->next;
    while (message_is_instruction(message->next))
        join_next(space, message);
    struct text text = text_of_role(space, ROLE_SYSTEM, message_text(space, message));
    struct message *next = message->next;
    if (previous->role != ROLE_ASSISTANT) {
        message_add_text(space, previous, text);
        previous->next = next;
    } else if (next && next->role != ROLE_ASSISTANT) {
        message_prepend_text(space, next, text);
        previous->next = next;
    } else {
        message->role = ROLE_USER;
        message_set_text(space, message, text);
    }
}

static bool speaks_again(const struct message *message)
{
    const struct message *next = message->next;
    while (message_is_instruction(next))
        next = next->next;
    return next && (next->role == ROLE_ASSISTANT) == (message->role == ROLE_ASSISTANT);
}

static bool refuses_system_after(const struct history *history, const struct message *turn)
{
    static const enum adaptation after[] = {
        [ROLE_USER] = ADAPT_FOLD_SYSTEM_AFTER_USER,
        [ROLE_ASSISTANT] = ADAPT_FOLD_SYSTEM_AFTER_ANSWER,
        [ROLE_TOOL] = ADAPT_FOLD_SYSTEM_AFTER_RESULT,
    };
    return history_needs(history, after[turn->role]) ||
           (history_needs(history, ADAPT_FOLD_SYSTEM_WITHIN_TURN) && speaks_again(turn));
}

void fold_later_system(struct history *history)
{
    for (struct message *turn = *after_leading_system(history); turn; turn = turn->next) {
        if (!message_is_instruction(turn) && message_is_instruction(turn->next) &&
            refuses_system_after(history, turn))
            fold_system_after(history->space, turn);
    }
}

void give_system_to_user(struct history *history)
{
    join_leading_system(history);
    struct message *first = history->first;
    if (!message_is_instruction(first))
        return;
    first->role = ROLE_USER;
    if (message_is(first->next, ROLE_USER))
        join_next(history->space, first);
}

/* A turn with calls is left alone: its results may be missing, but nothing can follow within it. */
static void join_runs(struct history *history, enum role role)
{
    for (struct message *message = history->first; message; message = message->next) {
        while (message->role == role && !message->calls && message_is(message->next, role))
            join_next(history->space, message);
    }
}

void join_users(struct history *history)
{
    join_runs(history, ROLE_USER);
}

void join_assistants(struct history *history)
{
    join_runs(history, ROLE_ASSISTANT);
}

void answer_before_user(struct history *history)
{
    for (struct message *message = history->first; message; message = message->next) {
        if ((message->calls || message->role == ROLE_TOOL) && message_is(message->next, ROLE_USER))
            message_insert(history->space, &message->next, ROLE_ASSISTANT, TEXT(NO_ANSWER));
    }
}

void start_with_user(struct history *history)
{
    struct message **place = after_leading_system(history);
    bool applies = place == &history->first || history_needs(history, ADAPT_START_WITH_USER);
    if (applies && *place && (*place)->role != ROLE_USER)
        message_insert(history->space, place, ROLE_USER, TEXT(""));
}

/* Templates take a user's turn that opens with this tag for a tool's result. */
static bool is_a_question(struct workspace *space, const struct message *message)
{
    if (message->role != ROLE_USER)
        return false;
    struct text text = text_strip(space, message_text(space, message), TEXT_START, value_none());
    return !text_starts_with(text, TEXT("<tool_response>"));
}

void have_a_user(struct history *history)
{
    bool only_results = false;
    for (const struct message *message = history->first; message; message = message->next) {
        if (is_a_question(history->space, message))
            return;
        only_results |= message->role == ROLE_USER;
    }
    if (!only_results || !history_needs(history, ADAPT_JOIN_USERS))
        message_insert(history->space, after_leading_system(history), ROLE_USER, TEXT(""));
}

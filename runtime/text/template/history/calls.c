/* Rewrites of the turns that hold calls. */
#include "runtime/text/template/history/rewrites.h"

static bool answers(const struct message *result, const struct past_call *call)
{
    return result->call_id.length == 0 || call->id.length == 0 ||
           text_equal(result->call_id, call->id);
}

static void name_result(struct workspace *space, struct message *result,
                        const struct past_call *calls)
{
    if (dict_find(space, &result->members, value_string(TEXT("name"))))
        return;
    const struct past_call *call = calls;
    while (call && !answers(result, call) && workspace_spend_bytes(space, call->id.length))
        call = call->next;
    members_set(space, &result->members, "name", value_string(call ? call->name : TEXT("unknown")));
}

void name_results(struct history *history)
{
    const struct past_call *calls = NULL;
    for (struct message *message = history->first; message; message = message->next) {
        if (message->calls)
            calls = message->calls;
        if (message->role == ROLE_TOOL)
            name_result(history->space, message, calls);
    }
}

/* Moves the result of a turn's first call to just after it. Returns the later of the two. */
static struct message *bring_result_forward(struct workspace *space, struct message *turn)
{
    struct message **place = &turn->next;
    while (message_is(*place, ROLE_TOOL) && !answers(*place, turn->calls) &&
           workspace_spend_bytes(space, turn->calls->id.length))
        place = &(*place)->next;
    struct message *result = *place;
    if (!message_is(result, ROLE_TOOL))
        return turn;
    *place = result->next;
    result->next = turn->next;
    turn->next = result;
    return result;
}

/* Each call is followed by its own result, as if the model had made them one after another. */
void make_one_call_a_turn(struct history *history)
{
    for (struct message *turn = history->first; turn; turn = turn->next) {
        if (!turn->calls || !turn->calls->next)
            continue;
        struct message *last = bring_result_forward(history->space, turn);
        struct message *rest =
            message_insert(history->space, &last->next, ROLE_ASSISTANT, TEXT(""));
        if (!rest)
            return;
        rest->calls = turn->calls->next;
        turn->calls->next = NULL;
    }
}

void put_content_before_calls(struct history *history)
{
    bool applies = history_needs(history, ADAPT_CONTENT_BEFORE_CALLS);
    for (struct message **place = &history->first; *place; place = &(*place)->next) {
        struct message *turn = *place;
        if (!turn->calls)
            continue;
        struct text text = message_text(history->space, turn);
        if (applies && text.length > 0 &&
            message_insert(history->space, place, ROLE_ASSISTANT, text))
            turn->parts = (struct list){0};
        applies = true;
    }
}

void put_content_in_result(struct history *history)
{
    struct workspace *space = history->space;
    for (struct message *turn = history->first; turn; turn = turn->next) {
        struct text text = turn->calls ? message_text(space, turn) : TEXT("");
        if (text.length == 0)
            continue;
        if (!message_is(turn->next, ROLE_TOOL) &&
            !message_insert(space, &turn->next, ROLE_TOOL, TEXT("")))
            return;
        message_prepend_text(space, turn->next, text_of_role(space, ROLE_ASSISTANT, text));
        turn->parts = (struct list){0};
    }
}

void put_content_in_thinking(struct history *history)
{
    for (struct message *turn = history->first; turn; turn = turn->next) {
        if (!turn->calls || !value_is_true(turn->reasoning))
            continue;
        turn->reasoning.text =
            paragraphs(history->space, turn->reasoning.text, message_text(history->space, turn));
        turn->parts = (struct list){0};
    }
}

#include "server/api/reply/divider.h"

/* Closes the text or reasoning that is open, unless it is `next`, and opens that. */
static void turn_to(struct divider *divider, enum reply_block next)
{
    struct answer *answer = divider->answer;
    if (divider->open == next)
        return;
    if (divider->open != BLOCK_NONE)
        reply_emit(divider->reply,
                   &(struct reply_item){REPLY_CLOSE, answer, .block = divider->open});
    if (next != BLOCK_NONE)
        reply_emit(divider->reply, &(struct reply_item){REPLY_OPEN, answer, .block = next});
    divider->open = next;
}

static void add_text(struct divider *divider, enum reply_block block, const char *text,
                     size_t length)
{
    if (length == 0)
        return;
    turn_to(divider, block);
    reply_emit(divider->reply, &(struct reply_item){REPLY_EXTEND, divider->answer, block,
                                                    .text = text, .length = length});
}

static void add_to_call(struct divider *divider, enum reply_item_kind kind,
                        const struct reply_delta *call)
{
    reply_emit(divider->reply, &(struct reply_item){
                                   .kind = kind,
                                   .answer = divider->answer,
                                   .block = BLOCK_CALL,
                                   .text = call->text,
                                   .length = call->length,
                                   .call_index = call->call_index,
                                   .call_id = call->call_id,
                                   .call_name = call->call_name,
                                   .call_is_broken = call->call_is_broken,
                               });
}

static void on_delta(void *context, const struct reply_delta *delta)
{
    struct divider *divider = context;
    switch (delta->kind) {
    case REPLY_DELTA_REASONING:
        if (!divider->reply->request->hides_reasoning)
            add_text(divider, BLOCK_REASONING, delta->text, delta->length);
        break;
    case REPLY_DELTA_CONTENT:
        add_text(divider, BLOCK_TEXT, delta->text, delta->length);
        break;
    case REPLY_DELTA_CALL_OPEN:
        turn_to(divider, BLOCK_NONE);
        divider->answer->call_count++;
        add_to_call(divider, REPLY_OPEN, delta);
        break;
    case REPLY_DELTA_ARGUMENTS:
        add_to_call(divider, REPLY_EXTEND, delta);
        break;
    case REPLY_DELTA_CALL_CLOSE:
        add_to_call(divider, REPLY_CLOSE, delta);
        break;
    }
}

bool divider_feed(struct divider *divider, const struct event *event, struct error *err)
{
    const struct generation_request *request = divider->reply->request;
    if (!request->is_chat) {
        add_text(divider, BLOCK_TEXT, event->text, event->text_length);
        return true;
    }
    if (!divider->parser)
        divider->parser = reply_parser_new(&request->reply_rules, on_delta, divider, err);
    return divider->parser &&
           reply_parser_feed(divider->parser, event->token, event->text, event->text_length, err) &&
           (event->finish == FINISH_NONE ||
            reply_parser_finish(divider->parser, event->finish != FINISH_STOP, err));
}

void divider_close(struct divider *divider)
{
    turn_to(divider, BLOCK_NONE);
    reply_parser_free(MOVE(divider->parser)); /* With the room for what it held back. */
}

/* Divides one answer's text into blocks, and gives the reply's format their items. */
#pragma once

#include "runtime/text/reply/reply_parser.h"
#include "server/api/reply/reply.h"

/* Starts as zeros but for the first two. Its owner frees a parser that is left. */
struct divider {
    struct reply *reply;
    struct answer *answer;
    struct reply_parser *parser; /* Of a chat, from its first token to its last. */
    enum reply_block open;
    bool started;
};

static inline void reply_emit(struct reply *reply, const struct reply_item *item)
{
    reply->request->format->add(reply, item, reply->output ? &reply->output->bytes : NULL);
}

/* Takes the text of an EVENT_TOKEN. */
bool divider_feed(struct divider *divider, const struct event *event, struct error *err);
void divider_close(struct divider *divider); /* After the last. */

/* Divides the text of a chat reply into reasoning, content and tool calls, as it is generated.
 *
 * Wherever the text is split, the deltas join to the same reply; a plain reply is those deltas,
 * joined. A call is delivered whole, once it has parsed, because one that does not is content. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/scoped.h"
#include "runtime/text/reply/reply_rules.h"

enum reply_delta_kind {
    REPLY_DELTA_REASONING,
    REPLY_DELTA_CONTENT,
    REPLY_DELTA_TOOL_CALL,
};

/* Valid only during the callback. */
struct reply_delta {
    enum reply_delta_kind kind;
    const char *text; /* Never empty. Of a call: its arguments, a JSON object. */
    size_t length;

    uint32_t call_index; /* These three belong to a call. */
    const char *call_id;
    const char *call_name;
};

typedef void reply_delta_callback(void *context, const struct reply_delta *delta);

struct reply_parser; /* One for each choice; one thread at a time. */

/* Keeps no pointer into `rules`. */
struct reply_parser *reply_parser_new(const struct reply_rules *rules,
                                      reply_delta_callback *on_delta, void *context,
                                      struct error *err);
void reply_parser_free(struct reply_parser *parser); /* Accepts NULL. */
DEFINE_SCOPED(reply_parser)

/* Takes whole characters, and delivers whole characters. Fails only if memory runs out. */
bool reply_parser_feed(struct reply_parser *parser, const char *text, size_t length,
                       struct error *err);
/* The reply has ended, for whatever reason: delivers all that was held back. */
bool reply_parser_finish(struct reply_parser *parser, struct error *err);
/* If there was any call, a finish reason of "stop" becomes "tool_calls". */
uint32_t reply_parser_call_count(const struct reply_parser *parser);

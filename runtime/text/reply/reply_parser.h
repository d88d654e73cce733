/* Divides the text of a chat reply into reasoning, content and tool calls, as it is generated.
 *
 * Wherever the text is split, the deltas join to the same reply; a plain reply is those deltas,
 * joined. A call opens once its name and the start of its arguments are read, and stays a call even
 * if it then breaks. With `whole_calls` it waits until it has parsed, and is content if it does
 * not. */
#pragma once

#include "base/error.h"
#include "base/scoped.h"
#include "runtime/text/reply/reading/reply_delta.h"
#include "runtime/text/reply/reply_rules.h"

struct reply_parser; /* One for each choice; one thread at a time. */

/* Borrows `rules`. */
struct reply_parser *reply_parser_new(const struct reply_rules *rules,
                                      reply_delta_callback *on_delta, void *context,
                                      struct error *err);
void reply_parser_free(struct reply_parser *parser); /* Accepts NULL. */
DEFINE_SCOPED(reply_parser)

/* Takes a token, or NO_TOKEN, and whole characters, which may lag behind their tokens. Fails only
 * if memory runs out. */
bool reply_parser_feed(struct reply_parser *parser, int32_t token, const char *text, size_t length,
                       struct error *err);
/* Its room for text that it cannot yet deliver, such as an unfinished call. Accepts NULL. */
size_t reply_parser_held_bytes(const struct reply_parser *parser);
/* The reply has ended, at its limit of tokens or otherwise: delivers all that was held back. */
bool reply_parser_finish(struct reply_parser *parser, bool was_cut_off, struct error *err);

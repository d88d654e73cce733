/* How completions and chats spell what they tell of tokens, as JSON. */
#pragma once

#include "server/api/reply.h"

void spell_token(const struct reply *reply, int32_t token, struct buffer *out);
void spell_logprob(float logprob, struct buffer *out);
const char *spell_finish(enum finish_reason reason);

/* For `return_token_ids`; without it, they do nothing. The first gathers a token in its answer's
 * `part`. The second appends members, each after a comma: the prompt's ids once, and that part. */
void gather_token_id(const struct reply *reply, const struct reply_item *token, size_t part);
void spell_token_ids(const struct reply *reply, struct answer *answer, size_t part,
                     struct buffer *out);

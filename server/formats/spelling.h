/* How completions and chats spell what they tell of tokens, as JSON. */
#pragma once

#include "server/api/reply/reply.h"

void spell_token(const struct reply *reply, int32_t token, struct buffer *out);
void spell_logprob(float logprob, struct buffer *out);
const char *spell_finish(enum finish_reason reason);
/* Appends the member `logprobs` after a comma, with the entries of `part` as its content. */
void spell_logprobs(const struct reply *reply, struct answer *answer, size_t part,
                    struct buffer *out);
/* Appends members, each after a comma, that tell more of a finished answer. */
void spell_ending(const struct reply *reply, struct answer *answer, struct buffer *out);

/* For `return_token_ids`; without it, they do nothing. The first gathers a token in its answer's
 * `part`. The others append members, each after a comma: a prompt's ids, or those once and that
 * part. */
void gather_token_id(const struct reply *reply, const struct reply_item *token, size_t part);
void spell_prompt_ids(const struct reply *reply, size_t prompt, struct buffer *out);
void spell_token_ids(const struct reply *reply, struct answer *answer, size_t part,
                     struct buffer *out);

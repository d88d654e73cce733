/* vLLM's log-probabilities with ids and ranks. A position lists its own token first, and then the
 * alternatives other than that. */
#pragma once

#include "server/api/reply/reply.h"

/* For `prompt_logprobs`; without it, they do nothing. The first gathers a REPLY_SCORE in `part`.
 * The second appends the member, after a comma. */
void gather_prompt_logprobs(const struct reply *reply, const struct reply_item *score, size_t part);
void spell_prompt_logprobs(const struct reply *reply, struct answer *answer, size_t part,
                           struct buffer *out);

/* Gathers a REPLY_TOKEN that has log-probabilities, as an element of `content`. */
void gather_ranked_token(const struct reply_item *token, size_t part);

/* All that a reply says, in one form whether it was streamed or plain: a JSON object with `text`,
 * `reasoning`, `finish_reason`, and for each token `token_ids`, `logprobs` and `top_logprobs`.
 * What the server does not report stays empty. */
#pragma once

#include "base/json.h"

json_t *transcript_new(void); /* NULL when memory runs out. */
/* Adds a plain reply, or the next event of a stream. */
bool transcript_add(json_t *transcript, const json_t *reply, struct error *err);
/* Says where the two first part, and what each has there. */
void transcript_write_difference(struct buffer *out, const json_t *expected, const json_t *actual);

/* An answer's routed experts in base64, of shape [tokens but the last, layers, experts of a token].
 * They gather in the answer's ANSWER_EXPERTS part, and those of the prompt in its opening, so that
 * choices share them. */
#pragma once

#include "runtime/model/description.h"
#include "server/api/reply/answer.h"

/* Adds an event's exports. Before its first token, an answer takes over its prompt's `experts`. */
void routed_experts_gather(struct answer *answer, const struct expert_layout *layout,
                           const struct event *event);
/* These append a JSON value, and let go of the answer's part. vLLM gives a NumPy file. */
void routed_experts_write_file(struct answer *answer, const struct expert_layout *layout,
                               struct rope *out);
/* prime-rl reads an object, which also says how many rows were left out. */
void routed_experts_write_object(struct answer *answer, const struct expert_layout *layout,
                                 uint32_t first_row, struct rope *out);

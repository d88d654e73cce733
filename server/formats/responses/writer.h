/* Writes a response: each block of the answer is one of its output items. These are members of a
 * wire_format. */
#pragma once

#include "server/api/reply/reply.h"

bool responses_begin(struct reply *reply, struct buffer *out);
void responses_add(struct reply *reply, const struct reply_item *item, struct buffer *out);
void responses_end(struct reply *reply, struct buffer *out);
void responses_fail(const struct api_error *failure, struct reply *stream, struct buffer *out);

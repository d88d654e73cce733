/* Writes a message: each block of the answer is one of its content blocks. These are members of a
 * wire_format. */
#pragma once

#include "server/api/reply/reply.h"

void messages_add(struct reply *reply, const struct reply_item *item, struct buffer *out);
void messages_end(struct reply *reply, struct buffer *out);
void messages_fail(const struct api_error *failure, struct reply *stream, struct buffer *out);

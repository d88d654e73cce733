/* An error as OpenAI's clients expect it. */
#pragma once

#include "server/api/request/wire_format.h"

void openai_error_write(const struct api_error *failure, struct buffer *out);
/* Only its `error` member. */
void openai_error_write_member(const struct api_error *failure, struct buffer *out);

/* The member of a wire_format that has no streams. */
void openai_error_fail(const struct api_error *failure, struct reply *stream, struct buffer *out);

/* For a route that names no format, and for a path without a route. */
extern const struct wire_format openai_error_format;

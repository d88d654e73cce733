/* Members of a JSON object that is being written. Each begins with a comma. */
#pragma once

#include "server/api/reply/reply.h"

void write_string_member(const char *key, const char *text, struct buffer *out);
void write_model_members(const struct reply *reply, struct buffer *out); /* With the fingerprint. */
/* Those and `seed`: with them, a request gets the same reply again. */
void write_provenance(const struct reply *reply, struct buffer *out);

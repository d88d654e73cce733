/* What the replies of vectors and of scores share. */
#pragma once

#include "server/api/reply/reply.h"

/* Appends the reply's members up to the elements of the list `name`, and what follows them. */
void vectors_open_reply(const struct reply *reply, const char *id_prefix, const char *name,
                        struct buffer *out);
void vectors_close_reply(const struct reply *reply, struct buffer *out);
/* Appends a float that any reader takes for one, and reads back exactly. */
void vectors_spell_float(float value, struct buffer *out);

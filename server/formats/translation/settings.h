/* The fields outside the conversation that the translated formats share. */
#pragma once

#include "server/api/generation_request.h"

/* A field that would change the reply, and that the route cannot honour. */
struct refused_field {
    const char *name;
    const char *advice;  /* Or NULL. */
    const char *neutral; /* A string that asks for nothing, beside false, 0 and the empty ones. */
};

/* A format's own names for its fields. */
struct setting_names {
    const char *stop;
    const char *max_tokens;
};

bool settings_refuse(const struct fields *fields, const struct refused_field *refused,
                     size_t count);
/* Reads all that says how one answer is drawn, the salt and `stream`. */
bool settings_read(struct generation_request *request, const struct served_model *model,
                   const struct fields *fields, const struct setting_names *names);

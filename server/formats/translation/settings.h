/* The fields outside the conversation that the translated formats share. */
#pragma once

#include "server/api/request/generation_request.h"

/* A format's own names for its fields. */
struct setting_names {
    const char *stop;
    const char *max_tokens;
};

/* Reads all that says how one answer is drawn, the salt and `stream`. */
bool settings_read(struct generation_request *request, const struct served_model *model,
                   const struct fields *fields, const struct setting_names *names);

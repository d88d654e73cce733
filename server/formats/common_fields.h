/* The fields that completions and chats share. */
#pragma once

#include "server/api/generation_request.h"

/* Those that change only how the reply is written. */
struct reply_options {
    bool include_usage;
    bool continuous_usage;
    bool return_token_ids;
    bool tokens_as_ids;
};

bool common_fields_read(struct generation_request *request, const struct served_model *model,
                        const struct fields *fields, struct reply_options *options);
/* The part of that which every format shares: how tokens are drawn, and the salt. */
bool common_fields_read_drawing(struct generation_request *request,
                                const struct served_model *model, const char *stop_name,
                                const struct fields *fields);
/* Whether a value asks for nothing, so that even a field which we lack may have it. */
bool common_fields_is_neutral(const json_t *value);

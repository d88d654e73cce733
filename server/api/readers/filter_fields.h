/* Reads `allowed_token_ids` and `bad_words`. */
#pragma once

#include "server/api/request/generation_request.h"

/* Leaves the request's filter NULL if neither rules anything out. */
bool filter_fields_read(struct generation_request *request, const struct served_model *model,
                        const struct fields *fields);

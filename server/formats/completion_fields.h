/* The fields that only completions have: their prompts, `echo` and their form of `logprobs`. */
#pragma once

#include "server/api/request/generation_request.h"

bool completion_fields_read(struct generation_request *request, const struct served_model *model,
                            const struct fields *fields, bool *echoes_logprobs);

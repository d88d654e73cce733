/* The fields that completions and chats share. */
#pragma once

#include "server/api/request/generation_request.h"

/* Those that change only how the reply is written. */
struct reply_options {
    bool include_usage;
    bool continuous_usage;
    bool return_token_ids;
    bool tokens_as_ids;
    int32_t prompt_logprobs; /* NO_LOGPROBS, or the number of alternatives. */
};

bool common_fields_read(struct generation_request *request, const struct served_model *model,
                        const struct fields *fields, struct reply_options *options);
/* The part of that which every format shares: how tokens are drawn, and the handling. */
bool common_fields_read_drawing(struct generation_request *request,
                                const struct served_model *model, const char *stop_name,
                                const struct fields *fields);
/* These are the parts of the two above, for a format that keeps them in different objects. */
bool common_fields_check_unsupported(struct generation_request *request,
                                     const struct fields *fields);
bool common_fields_read_reply_options(struct generation_request *request,
                                      const struct fields *fields, struct reply_options *options);
bool common_fields_read_prompt_logprobs(struct generation_request *request,
                                        const struct fields *fields, struct reply_options *options);
bool common_fields_read_experts(struct generation_request *request,
                                const struct served_model *model, const struct fields *fields);

/* A number of alternatives, or NO_LOGPROBS if the field is absent or false. */
int32_t common_fields_count_logprobs(const struct fields *fields, const char *name);

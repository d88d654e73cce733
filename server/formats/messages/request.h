/* Reads the body of a POST /v1/messages. */
#pragma once

#include "server/api/request/wire_format.h"

request_reader messages_read_request;
/* Counts the tokens of its prompt, however many there are. */
bool messages_count_prompt(const struct served_model *model, const struct fields *fields,
                           size_t *token_count);

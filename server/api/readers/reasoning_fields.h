/* What a chat asks of its reasoning, and what the engine must know to follow it. */
#pragma once

#include "server/api/request/generation_request.h"

/* Reads `thinking_token_budget` and `include_reasoning`. Call it once the prompt and the stop
 * strings are there, and before the grammar is made. */
request_reader reasoning_fields_read;

/* The fields that only completions have: their prompts, `echo` and their form of `logprobs`. */
#pragma once

#include "server/api/generation_request.h"

request_reader completion_fields_read;

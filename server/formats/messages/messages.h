/* POST /v1/messages and /v1/messages/count_tokens, as Anthropic's clients speak them. */
#pragma once

#include "server/api/request/wire_format.h"
#include "server/formats/lookups.h"

extern const struct wire_format messages_format;
lookup_function messages_count_tokens;

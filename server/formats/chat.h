/* POST /v1/chat/completions. */
#pragma once

#include "server/api/request/wire_format.h"

extern const struct wire_format chat_format;

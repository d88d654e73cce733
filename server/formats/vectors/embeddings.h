/* OpenAI's /v1/embeddings. */
#pragma once

#include "server/api/request/wire_format.h"

extern const struct wire_format embeddings_format;

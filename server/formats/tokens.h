/* vLLM's /inference/v1/generate: token ids in, token ids out. */
#pragma once

#include "server/api/request/wire_format.h"

extern const struct wire_format tokens_format;

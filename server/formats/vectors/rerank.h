/* /v1/rerank, as Cohere and Jina have it, and vLLM's /score. */
#pragma once

#include "server/api/request/wire_format.h"

extern const struct wire_format rerank_format;
extern const struct wire_format score_format;

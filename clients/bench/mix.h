/* The seeded mix of requests that --verify sends. */
#pragma once

#include "clients/bench/target.h"

/* What --verify draws seeds for. */
enum {
    REQUEST_PURPOSE,
    SHARED_PROMPT_PURPOSE,
    REPEAT_PURPOSE,
};

/* NULL when memory runs out. Request 0 has the shortest prompt and request 1 the longest. */
json_t *mix_request(const struct target *target, uint32_t index);

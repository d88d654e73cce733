/* The tokens that one request has cost. */
#pragma once

#include <stdint.h>

struct usage {
    uint64_t prompt_tokens; /* Each prompt counts once, however many choices it has. */
    uint64_t cached_tokens;
    uint64_t completion_tokens;
    uint64_t reasoning_tokens; /* Those of them that lie between the markers of reasoning. */
};

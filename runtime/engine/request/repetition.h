/* Finds a reply that has begun to loop. A token costs one comparison for each size of pattern,
 * however long the reply is. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "runtime/text/tokenizer/tokenizer.h"

enum {
    MAX_PATTERN_TOKENS = 1024,
};

/* A loop is `copies` equal patterns in a row, of `shortest` to `longest` tokens. All zeros finds
 * none. */
struct repetition_spec {
    uint32_t shortest;
    uint32_t longest;
    uint32_t copies;
};

static inline uint32_t repetition_size_count(const struct repetition_spec *spec)
{
    return spec->longest == 0 ? 0 : spec->longest - spec->shortest + 1;
}

/* Due after each token. Returns whether `tokens` now end with a loop. `runs` has a number for each
 * size of pattern, and starts as zeros. */
bool repetition_follow(const struct repetition_spec *spec, uint32_t *runs,
                       const struct token_list *tokens);

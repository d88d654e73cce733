/* The sizes that the engine works within. Fixed once the workers have started. */
#pragma once

#include <stdint.h>

#include "base/arithmetic.h"
#include "kernels/step.h"
#include "runtime/model/page_groups.h"

struct engine_limits {
    uint32_t vocabulary;
    uint32_t max_context;
    uint32_t max_rows; /* Of one step, like the next two. */
    uint32_t max_outputs;
    uint32_t max_history;
    uint32_t slot_count; /* At most max_rows and max_outputs, so that no stream sits a step out. */
    uint32_t page_count; /* At least page_groups_least_pool for max_context. */
    struct page_groups groups;
};

static inline uint32_t pages_for(uint32_t tokens)
{
    return DIVIDE_UP(tokens, PAGE_TOKENS);
}

/* The first page that the row at `position` reads. A window of 0 sees all. */
static inline uint32_t first_visible_page(uint32_t position, uint32_t window)
{
    if (window == 0 || position < window)
        return 0;
    return (position + 1 - window) / PAGE_TOKENS;
}

static inline uint32_t mask_words(uint32_t vocabulary)
{
    return DIVIDE_UP(vocabulary, 32);
}

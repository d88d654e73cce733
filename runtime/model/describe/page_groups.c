#include "runtime/model/describe/page_groups.h"

#include "base/arithmetic.h"
#include "kernels/step.h"

uint32_t page_groups_window_growth(uint32_t window, uint32_t max_rows)
{
    /* Either end may lie inside a page. */
    return pages_for(window + MAX_STEPS_IN_FLIGHT * max_rows) + 2;
}

uint64_t page_groups_pool_of(const struct page_groups *groups, uint64_t tokens)
{
    return DIVIDE_UP(tokens, PAGE_TOKENS) * groups->count + 2 * (uint64_t)groups->state_pages;
}

uint64_t page_groups_least_pool(const struct page_groups *groups, uint32_t tokens,
                                uint32_t max_rows)
{
    uint64_t total =
        2 * (uint64_t)groups->state_pages; /* Its own, and the snapshot that it starts from. */
    for (uint32_t group = 0; group < groups->count; group++) {
        uint32_t pages = pages_for(tokens);
        uint32_t window = groups->windows[group];
        if (window > 0) {
            uint32_t reused_prefix = pages_for(window) + 1;
            pages = MIN(pages, reused_prefix + page_groups_window_growth(window, max_rows));
        }
        total += pages;
    }
    return total;
}

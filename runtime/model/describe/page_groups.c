#include "runtime/model/describe/page_groups.h"

#include "base/arithmetic.h"
#include "kernels/step.h"

struct page_groups page_groups_plan(uint32_t full_layers, uint32_t sliding_layers, uint32_t window,
                                    uint32_t *page_layers)
{
    /* With pages sized for the rarer kind of layer, that kind leaves nothing unused. */
    uint32_t layers = full_layers + sliding_layers;
    if (full_layers > 0 && sliding_layers > 0)
        layers = MIN(full_layers, sliding_layers);
    while (DIVIDE_UP(full_layers, layers) + DIVIDE_UP(sliding_layers, layers) > MAX_PAGE_GROUPS)
        layers++;

    struct page_groups groups = {.count = DIVIDE_UP(full_layers, layers)};
    *page_layers = layers;
    for (uint32_t placed = 0; placed < sliding_layers; placed += layers)
        groups.windows[groups.count++] = window;
    return groups;
}

struct cache_place page_groups_place(const struct page_groups *groups, uint32_t page_layers,
                                     uint32_t window, uint32_t index)
{
    uint32_t first_group = 0;
    while (groups->windows[first_group] != window)
        first_group++;
    return (struct cache_place){
        .group = first_group + index / page_layers,
        .layer = index % page_layers,
    };
}

uint32_t page_groups_window_growth(uint32_t window, uint32_t max_rows)
{
    /* Either end may lie inside a page. */
    return pages_for(window + MAX_STEPS_IN_FLIGHT * max_rows) + 2;
}

uint64_t page_groups_pool_of(const struct page_groups *groups, uint64_t tokens)
{
    return DIVIDE_UP(tokens, PAGE_TOKENS) * groups->count;
}

uint64_t page_groups_least_pool(const struct page_groups *groups, uint32_t tokens,
                                uint32_t max_rows)
{
    uint64_t total = 0;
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

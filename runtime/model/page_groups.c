#include "runtime/model/page_groups.h"

#include "base/arithmetic.h"

struct page_groups page_groups_plan(uint32_t full_layers, uint32_t sliding_layers, uint32_t window)
{
    /* With pages sized for the rarer kind of layer, that kind leaves nothing unused. */
    uint32_t layers = full_layers + sliding_layers;
    if (full_layers > 0 && sliding_layers > 0)
        layers = MIN(full_layers, sliding_layers);
    while (DIVIDE_UP(full_layers, layers) + DIVIDE_UP(sliding_layers, layers) > MAX_PAGE_GROUPS)
        layers++;

    struct page_groups groups = {.count = DIVIDE_UP(full_layers, layers), .layers = layers};
    for (uint32_t placed = 0; placed < sliding_layers; placed += layers)
        groups.windows[groups.count++] = window;
    return groups;
}

struct cache_place page_groups_place(const struct page_groups *groups, uint32_t window,
                                     uint32_t index)
{
    uint32_t first_group = 0;
    while (groups->windows[first_group] != window)
        first_group++;
    return (struct cache_place){
        .group = first_group + index / groups->layers,
        .layer = index % groups->layers,
    };
}

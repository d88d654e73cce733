/* How layers share KV pages. Every page has room for the same number of layers, so one pool serves
 * all groups. A group's layers have one window, and a sequence has one page table for each group.
 */
#pragma once

#include <stdint.h>

#include "kernels/operations.h"
#include "kernels/step.h"

/* Groups `full_layers` that see everything and `sliding_layers` that see `window` positions. */
struct page_groups page_groups_plan(uint32_t full_layers, uint32_t sliding_layers, uint32_t window,
                                    uint32_t *page_layers);
/* The place of the layer that comes after `index` others with the same window. */
struct cache_place page_groups_place(const struct page_groups *groups, uint32_t page_layers,
                                     uint32_t window, uint32_t index);

/* The most that a group with a window grows by, since it gives pages back as it goes. */
uint32_t page_groups_window_growth(uint32_t window, uint32_t max_rows);
/* The pages for `tokens` of many short sequences, which no window spares. */
uint64_t page_groups_pool_of(const struct page_groups *groups, uint64_t tokens);
/* The smallest pool in which a lone sequence of `tokens` is sure to be admitted and to finish. */
uint64_t page_groups_least_pool(const struct page_groups *groups, uint32_t tokens,
                                uint32_t max_rows);

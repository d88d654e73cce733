/* How many pages a sequence needs of each group. */
#pragma once

#include <stdint.h>

#include "kernels/step.h"

/* The most that a group with a window grows by, since it gives pages back as it goes. */
uint32_t page_groups_window_growth(uint32_t window, uint32_t max_rows);
/* The pages for `tokens` of many short sequences, which no window spares, and the states that a
 * lone one needs. */
uint64_t page_groups_pool_of(const struct page_groups *groups, uint64_t tokens);
/* The smallest pool in which a lone sequence of `tokens` is sure to be admitted and to finish. */
uint64_t page_groups_least_pool(const struct page_groups *groups, uint32_t tokens,
                                uint32_t max_rows);

/* Pages that outlive their request: found and published under a chain of SHA-256 digests that
 * starts at the request's scope. For a request without a scope these do nothing. */
#pragma once

#include <stdint.h>

#include "runtime/engine/cache/page_pool.h"
#include "runtime/engine/cache/page_table.h"
#include "runtime/engine/request/request.h"

/* Fills an empty table with the longest cached prefix of at most `max_tokens` after which every
 * group, and any recurrent state, can go on. Returns its length in tokens. */
uint32_t prefix_reuse_attach(struct page_table *table, const struct sequence *sequence,
                             uint32_t max_tokens);
/* Offers the full pages below the sequence's computed length to later requests. */
void prefix_reuse_publish(const struct sequence *sequence);
/* The same for a snapshot of its state at a page's end. A passing one replaces the last such. */
void prefix_reuse_publish_snapshot(const struct sequence *sequence, uint32_t end,
                                   const int32_t *pages, bool is_passing);
/* Withdraws every page that holds a prefix of one of the request's choices. */
void prefix_reuse_withdraw(struct page_pool *pool, const struct page_groups *groups,
                           const struct request *request);

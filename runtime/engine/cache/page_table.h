/* The pages of one run of tokens, for every group, and those of its recurrent state. A table is an
 * owner of each page in it. */
#pragma once

#include <stdint.h>

#include "base/digest.h"
#include "base/invariant.h"
#include "kernels/step.h"
#include "runtime/engine/cache/page_pool.h"
#include "runtime/model/describe/page_groups.h"

/* How far prefix_reuse.h has followed the tokens, and their digest up to there. */
struct chain {
    uint32_t pages;
    struct digest digest;
};

/* A copy of a sequence's recurrent state, which a step makes on its way. */
struct snapshot {
    uint32_t end;
    const int32_t *pages; /* The step is an owner of each. */
};

struct table_state {
    bool has_own;     /* A state that its steps advance. */
    bool has_origin;  /* A snapshot to start from, which it may only read. */
    uint32_t settled; /* Of either, as in struct batch_sequence. */
    /* These are prefix_reuse.h's. */
    uint32_t branch; /* Where the cache had keys for its tokens, but no snapshot. Or 0. */
    struct chain newest_snapshot;
    struct chain passing_snapshot; /* The next such replaces it. */
};

struct page_table {
    struct page_pool *pool;
    const struct page_groups *groups;
    uint32_t capacity; /* In pages of one group, like the next two. */
    uint32_t length;
    uint32_t adopted; /* So many came from the cache or another table. It may only read them. */
    uint32_t first[MAX_PAGE_GROUPS]; /* The entries before it lay behind the window and are gone. */
    struct chain chain;
    struct table_state state;
    int32_t entries[]; /* [groups, capacity], then its own state's pages, then its origin's. */
};

/* `capacity` is in pages of one group. NULL when memory runs out. Clear a table, then free() it. */
struct page_table *page_table_new(struct page_pool *pool, const struct page_groups *groups,
                                  uint32_t capacity);
void page_table_clear(struct page_table *table);

static inline bool page_table_is_empty(const struct page_table *table)
{
    return table->length == 0 && table->chain.pages == 0 && !table->state.has_own &&
           !table->state.has_origin;
}

static inline const int32_t *page_table_own_state(const struct page_table *table)
{
    return &table->entries[(size_t)table->groups->count * table->capacity];
}

static inline const int32_t *page_table_origin(const struct page_table *table)
{
    return page_table_own_state(table) + table->groups->state_pages;
}

static inline int32_t page_table_get(const struct page_table *table, uint32_t index, uint32_t group)
{
    return table->entries[group * table->capacity + index];
}

static inline void page_table_set(struct page_table *table, uint32_t index, uint32_t group,
                                  int32_t page)
{
    assert(index < table->capacity);
    table->entries[group * table->capacity + index] = page;
}

/* The pages that page_table_extend would take. */
uint32_t page_table_missing(const struct page_table *table, uint32_t tokens);
/* The most that it grows by on its way there in chunks. A window gives pages back as it goes. */
uint32_t page_table_peak_growth(const struct page_table *table, uint32_t tokens, uint32_t max_rows);
void page_table_extend(struct page_table *table, uint32_t tokens);
/* Extends it for a step that writes the positions from `start` to `end`, and asserts that it may:
 * it took their pages itself, the prefix index holds none, and it is their only owner, unless they
 * hold some of the first `lent_tokens`. */
void page_table_claim(struct page_table *table, uint32_t start, uint32_t end, uint32_t lent_tokens);
/* Writes a group's table as a batch has it for the rows from `start` to `end`. */
void page_table_list(const struct page_table *table, uint32_t group, uint32_t start, uint32_t end,
                     int32_t *pages);

/* For an empty table whose first `length` entries have been set: becomes an owner of those that
 * the row at `position` and later ones read. */
void page_table_adopt(struct page_table *table, uint32_t length, uint32_t position);
/* Fills an empty table from the first `length` entries of `source`, by the same rule, and takes
 * the same origin. */
void page_table_share(struct page_table *table, const struct page_table *source, uint32_t length,
                      uint32_t position);
/* Releases the pages that no row from `position` on reads. */
void page_table_slide(struct page_table *table, uint32_t position);

/* Becomes an owner of a snapshot that ends at position `end`. */
void page_table_set_origin(struct page_table *table, const int32_t *pages, uint32_t end);
/* Takes the pages of its own state. Writes the copies that fill them from the origin, if it has
 * one, and returns their number. The caller becomes the owner of their sources. */
uint32_t page_table_begin_state(struct page_table *table, struct page_copy *copies);
/* For a step that ends at `end` but for its drafts. Returns what that step finds settled. */
uint32_t page_table_advance_state(struct page_table *table, uint32_t end);

/* That step has turned out to lie so many positions lower. */
static inline void page_table_set_back_state(struct page_table *table, uint32_t positions)
{
    table->state.settled -= positions;
}

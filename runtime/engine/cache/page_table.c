#include "runtime/engine/cache/page_table.h"

#include <string.h>

struct page_table *page_table_new(struct page_pool *pool, const struct page_groups *groups,
                                  uint32_t capacity)
{
    size_t entry_count = (size_t)capacity * groups->count + 2 * (size_t)groups->state_pages;
    struct page_table *table = malloc(sizeof *table + entry_count * sizeof *table->entries);
    if (table)
        *table = (struct page_table){.pool = pool, .groups = groups, .capacity = capacity};
    return table;
}

void page_table_clear(struct page_table *table)
{
    if (table->state.has_own)
        page_pool_release_all(table->pool, page_table_own_state(table), table->groups->state_pages);
    if (table->state.has_origin)
        page_pool_release_all(table->pool, page_table_origin(table), table->groups->state_pages);
    /* Backwards, so that the cache loses a prefix's end before its beginning. */
    for (uint32_t index = table->length; index-- > 0;) {
        for (uint32_t group = 0; group < table->groups->count; group++) {
            if (index >= table->first[group])
                page_pool_release(table->pool, page_table_get(table, index, group));
        }
    }
    *table = (struct page_table){
        .pool = table->pool,
        .groups = table->groups,
        .capacity = table->capacity,
    };
}

uint32_t page_table_missing(const struct page_table *table, uint32_t tokens)
{
    uint32_t length = pages_for(tokens);
    return length > table->length ? (length - table->length) * table->groups->count : 0;
}

uint32_t page_table_peak_growth(const struct page_table *table, uint32_t tokens, uint32_t max_rows)
{
    if (pages_for(tokens) <= table->length)
        return 0;
    uint32_t total = 0;
    for (uint32_t group = 0; group < table->groups->count; group++) {
        uint32_t growth = pages_for(tokens) - table->length;
        uint32_t window = table->groups->windows[group];
        total += window > 0 ? MIN(growth, page_groups_window_growth(window, max_rows)) : growth;
    }
    return total;
}

void page_table_extend(struct page_table *table, uint32_t tokens)
{
    for (; table->length < pages_for(tokens); table->length++) {
        for (uint32_t group = 0; group < table->groups->count; group++)
            page_table_set(table, table->length, group, page_pool_take(table->pool));
    }
}

void page_table_claim(struct page_table *table, uint32_t start, uint32_t end, uint32_t lent_tokens)
{
    page_table_extend(table, end);
    assert(start / PAGE_TOKENS >= table->adopted);
    const struct prefix_index *published = page_pool_index(table->pool);
    for (uint32_t index = start / PAGE_TOKENS; index < pages_for(end); index++) {
        bool may_be_lent = index < pages_for(lent_tokens);
        for (uint32_t group = 0; group < table->groups->count; group++) {
            int32_t page = page_table_get(table, index, group);
            assert(!prefix_index_holds(published, page));
            assert(may_be_lent || page_pool_owners(table->pool, page) == 1);
        }
    }
}

void page_table_list(const struct page_table *table, uint32_t group, uint32_t start, uint32_t end,
                     int32_t *pages)
{
    size_t first = first_visible_page(start, table->groups->windows[group]);
    size_t length = pages_for(end);
    assert(table->first[group] <= first && first <= length && length <= table->length);
    for (size_t index = 0; index < first; index++)
        pages[index] = NO_PAGE;
    const int32_t *entries = &table->entries[(size_t)group * table->capacity];
    memcpy(&pages[first], &entries[first], (length - first) * sizeof *pages);
}

void page_table_adopt(struct page_table *table, uint32_t length, uint32_t position)
{
    assert(table->length == 0);
    table->length = length;
    table->adopted = length;
    for (uint32_t group = 0; group < table->groups->count; group++) {
        table->first[group] = first_visible_page(position, table->groups->windows[group]);
        for (uint32_t index = table->first[group]; index < length; index++)
            page_pool_share(table->pool, page_table_get(table, index, group));
    }
}

void page_table_share(struct page_table *table, const struct page_table *source, uint32_t length,
                      uint32_t position)
{
    assert(length <= source->length);
    for (uint32_t group = 0; group < table->groups->count; group++) {
        uint32_t first = first_visible_page(position, table->groups->windows[group]);
        assert(first >= source->first[group]);
        for (uint32_t index = first; index < length; index++)
            page_table_set(table, index, group, page_table_get(source, index, group));
    }
    page_table_adopt(table, length, position);
    if (source->state.has_origin)
        page_table_set_origin(table, page_table_origin(source), source->state.settled + 1);
}

void page_table_slide(struct page_table *table, uint32_t position)
{
    for (uint32_t group = 0; group < table->groups->count; group++) {
        uint32_t first = first_visible_page(position, table->groups->windows[group]);
        assert(first <= table->length);
        for (; table->first[group] < first; table->first[group]++)
            page_pool_release(table->pool, page_table_get(table, table->first[group], group));
    }
}

static int32_t *state_entries(struct page_table *table)
{
    return &table->entries[(size_t)table->groups->count * table->capacity];
}

void page_table_set_origin(struct page_table *table, const int32_t *pages, uint32_t end)
{
    assert(!table->state.has_own && !table->state.has_origin && end > 0);
    uint32_t count = table->groups->state_pages;
    for (uint32_t i = 0; i < count; i++) {
        page_pool_share(table->pool, pages[i]);
        state_entries(table)[count + i] = pages[i];
    }
    table->state.has_origin = true;
    table->state.settled = end - 1;
}

uint32_t page_table_begin_state(struct page_table *table, struct page_copy *copies)
{
    assert(!table->state.has_own);
    uint32_t count = table->groups->state_pages;
    uint32_t copy_count = table->state.has_origin ? count : 0;
    int32_t *own = state_entries(table);
    for (uint32_t i = 0; i < count; i++)
        own[i] = page_pool_take(table->pool);
    for (uint32_t i = 0; i < copy_count; i++)
        copies[i] = (struct page_copy){(uint32_t)page_table_origin(table)[i], (uint32_t)own[i]};
    table->state.has_own = true;
    table->state.has_origin = false;
    return copy_count;
}

uint32_t page_table_advance_state(struct page_table *table, uint32_t end)
{
    assert(table->state.has_own);
    for (uint32_t i = 0; i < table->groups->state_pages; i++)
        assert(page_pool_owners(table->pool, page_table_own_state(table)[i]) == 1);
    uint32_t settled = table->state.settled;
    table->state.settled = end - 1;
    return settled;
}

#include "runtime/engine/cache/prefix_reuse.h"

/* Turns the digest of the pages before `index` into that of the pages up to and with it. If
 * libcrypto fails, reuse simply ends here. */
static bool extend_chain(struct digest *chain, const struct sequence *sequence, uint32_t index)
{
    struct {
        struct digest before;
        int32_t tokens[PAGE_TOKENS];
    } link;
    link.before = index == 0 ? sequence->request->input.scope.digest : *chain;
    sequence_copy_tokens(sequence, index * PAGE_TOKENS, PAGE_TOKENS, link.tokens);
    struct error ignored;
    return digest_compute(&link, sizeof link, chain, &ignored);
}

uint32_t prefix_reuse_attach(struct page_table *table, const struct sequence *sequence,
                             uint32_t max_tokens)
{
    if (!sequence->request->input.scope.enabled)
        return 0;
    const struct page_groups *groups = table->groups;
    const struct prefix_index *index = page_pool_index(table->pool);
    uint32_t unbroken_from[MAX_PAGE_GROUPS] = {0};
    struct page_key key = {0};

    /* A gap ends the search only in a group that sees everything. A window may pass over it. */
    bool hopeless = false;
    for (uint32_t at = 0; at < max_tokens / PAGE_TOKENS && !hopeless; at++) {
        if (!extend_chain(&key.chain, sequence, at))
            break;
        bool usable = true;
        for (key.group = 0; key.group < groups->count; key.group++) {
            uint32_t window = groups->windows[key.group];
            int32_t page = prefix_index_find(index, &key);
            page_table_set(table, at, key.group, page);
            if (page == NO_PAGE) {
                unbroken_from[key.group] = at + 1;
                hopeless |= window == 0;
            }
            usable &=
                unbroken_from[key.group] <= first_visible_page((at + 1) * PAGE_TOKENS, window);
        }
        if (usable) {
            table->chained = at + 1;
            table->chain = key.chain;
        }
    }
    page_table_adopt(table, table->chained, table->chained * PAGE_TOKENS);
    return table->chained * PAGE_TOKENS;
}

void prefix_reuse_publish(const struct sequence *sequence)
{
    if (!sequence->request->input.scope.enabled)
        return;
    struct page_table *table = sequence->seat.table;
    for (; table->chained < sequence->progress.computed / PAGE_TOKENS; table->chained++) {
        struct page_key key = {.chain = table->chain};
        if (!extend_chain(&key.chain, sequence, table->chained))
            return;
        table->chain = key.chain;
        for (key.group = 0; key.group < table->groups->count; key.group++) {
            if (table->chained >= table->first[key.group])
                prefix_index_insert(page_pool_index(table->pool), &key,
                                    page_table_get(table, table->chained, key.group));
        }
    }
}

void prefix_reuse_withdraw(struct page_pool *pool, const struct page_groups *groups,
                           const struct request *request)
{
    if (!request->input.scope.enabled)
        return;
    for (uint32_t choice = 0; choice < request->sequence_count; choice++) {
        const struct sequence *sequence = &request->sequences[choice];
        if (choice > 0 && sequence->output.generated.count == 0)
            continue;
        struct page_key key = {0};
        for (uint32_t at = 0; at < sequence_length(sequence) / PAGE_TOKENS; at++) {
            if (!extend_chain(&key.chain, sequence, at))
                break;
            for (key.group = 0; key.group < groups->count; key.group++) {
                int32_t page = prefix_index_find(page_pool_index(pool), &key);
                if (page != NO_PAGE)
                    page_pool_withdraw(pool, page);
            }
        }
    }
}

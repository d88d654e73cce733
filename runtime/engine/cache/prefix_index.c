/* A hash table whose chains run through one entry for each page, so that it never allocates. */
#include "runtime/engine/cache/prefix_index.h"

#include <string.h>

#include "base/invariant.h"
#include "kernels/step.h"

struct entry {
    struct page_key key;
    int32_t next;
    bool used;
};

struct prefix_index {
    uint32_t page_count; /* Also the number of buckets. */
    int32_t *buckets;
    struct entry *entries;
};

struct prefix_index *prefix_index_new(uint32_t page_count, struct error *err)
{
    SCOPED(prefix_index) *index = calloc(1, sizeof *index);
    if (index) {
        index->page_count = page_count;
        index->buckets = calloc(page_count, sizeof *index->buckets);
        index->entries = calloc(page_count, sizeof *index->entries);
    }
    if (!index || !index->buckets || !index->entries) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    prefix_index_clear(index);
    return MOVE(index);
}

void prefix_index_free(struct prefix_index *index)
{
    if (!index)
        return;
    free(index->buckets);
    free(index->entries);
    free(index);
}

void prefix_index_clear(struct prefix_index *index)
{
    for (uint32_t page = 0; page < index->page_count; page++) {
        index->buckets[page] = NO_PAGE;
        index->entries[page] = (struct entry){0};
    }
}

static int32_t *bucket_of(const struct prefix_index *index, const struct page_key *key)
{
    uint64_t bits;
    memcpy(&bits, key->chain.bytes, sizeof bits);
    return &index->buckets[(bits + key->group) % index->page_count];
}

int32_t prefix_index_find(const struct prefix_index *index, const struct page_key *key)
{
    int32_t page = *bucket_of(index, key);
    while (page != NO_PAGE) {
        const struct entry *entry = &index->entries[page];
        if (entry->key.group == key->group && digest_equal(&entry->key.chain, &key->chain))
            break;
        page = entry->next;
    }
    return page;
}

void prefix_index_insert(struct prefix_index *index, const struct page_key *key, int32_t page)
{
    if (prefix_index_holds(index, page) || prefix_index_find(index, key) != NO_PAGE)
        return;
    int32_t *bucket = bucket_of(index, key);
    index->entries[page] = (struct entry){.key = *key, .next = *bucket, .used = true};
    *bucket = page;
}

void prefix_index_remove(struct prefix_index *index, int32_t page)
{
    assert(prefix_index_holds(index, page));
    struct entry *entry = &index->entries[page];
    int32_t *link = bucket_of(index, &entry->key);
    while (*link != page)
        link = &index->entries[*link].next;
    *link = entry->next;
    *entry = (struct entry){0};
}

bool prefix_index_holds(const struct prefix_index *index, int32_t page)
{
    assert((uint32_t)page < index->page_count);
    return index->entries[page].used;
}

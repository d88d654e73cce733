#include "runtime/text/grammar/storage/intern.h"

#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/hash.h"

enum {
    FIRST_SLOT_COUNT = 64
};

static uint32_t *find_slot(const struct intern_table *table, const uint32_t *key, size_t length,
                           uint32_t hash)
{
    for (size_t index = hash;; index++) {
        uint32_t *slot = &table->slots.items[index & (table->slots.count - 1)];
        if (*slot == NO_ID)
            return slot;
        const struct intern_entry *entry = &table->entries[*slot];
        if (entry->hash == hash && entry->length == length &&
            (length == 0 || memcmp(intern_key(table, *slot), key, length * sizeof *key) == 0))
            return slot;
    }
}

static bool grow_slots(struct intern_table *table)
{
    size_t count = MAX(FIRST_SLOT_COUNT, 4 * table->slots.count);
    if (!words_fill(table->budget, &table->slots, count, NO_ID))
        return false;
    for (uint32_t id = 0; id < table->count; id++) {
        size_t index = table->entries[id].hash;
        while (table->slots.items[index & (count - 1)] != NO_ID)
            index++;
        table->slots.items[index & (count - 1)] = id;
    }
    return true;
}

uint32_t intern(struct intern_table *table, const uint32_t *key, size_t length)
{
    struct budget *budget = table->budget;
    if (!budget_spend(budget, 1 + length / 8) ||
        (2 * table->count >= table->slots.count && !grow_slots(table)))
        return 0;
    /* Probes are not paid for, so the seed is an address, which differs from process to process. */
    uint32_t hash = (uint32_t)hash_bytes_seeded(key, length * sizeof *key, (uintptr_t)budget);
    uint32_t *slot = find_slot(table, key, length, hash);
    if (*slot != NO_ID)
        return *slot;

    /* One word to spare gives even an empty key an address. */
    size_t start = table->keys.count;
    if (!BUDGET_RESERVE(budget, table->entries, table->capacity, table->count + 1) ||
        !BUDGET_RESERVE(budget, table->keys.items, table->keys.capacity, start + length + 1))
        return 0;
    words_append(budget, &table->keys, key, length);
    table->entries[table->count] =
        (struct intern_entry){(uint32_t)start, (uint32_t)length, hash, NO_ID};
    *slot = (uint32_t)table->count++;
    return *slot;
}

void intern_table_clear(struct intern_table *table)
{
    table->keys.count = 0;
    table->count = 0;
    table->slots.count = 0;
}

void intern_table_release(struct intern_table *table)
{
    words_release(&table->keys);
    words_release(&table->slots);
    free(table->entries);
}

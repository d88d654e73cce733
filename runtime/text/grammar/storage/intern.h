/* Numbers distinct lists of words from 0 on, so that equal things have equal ids, and keeps one
 * value with each. */
#pragma once

#include "runtime/text/grammar/storage/words.h"

struct intern_entry {
    uint32_t start;
    uint32_t length;
    uint32_t hash;
    uint32_t value; /* NO_ID until it is set. */
};

/* Starts with `budget` set, and the rest zero. */
struct intern_table {
    struct budget *budget;
    struct words keys;
    struct intern_entry *entries;
    size_t count;
    size_t capacity;
    struct words slots;
};

/* `key` must not point into the table. Gives 0 on failure, which need not be an entry. */
uint32_t intern(struct intern_table *table, const uint32_t *key, size_t length);
void intern_table_clear(struct intern_table *table);
void intern_table_release(struct intern_table *table);

/* Valid until the table next grows. */
static inline const uint32_t *intern_key(const struct intern_table *table, uint32_t id)
{
    return table->keys.items + table->entries[id].start;
}

static inline size_t intern_length(const struct intern_table *table, uint32_t id)
{
    return table->entries[id].length;
}

/* After a failure this is 0, so that whoever keeps results here computes nothing more. */
static inline uint32_t intern_value(const struct intern_table *table, uint32_t id)
{
    return table->budget->failed ? 0 : table->entries[id].value;
}

/* Returns `value`. */
static inline uint32_t intern_set_value(struct intern_table *table, uint32_t id, uint32_t value)
{
    if (!table->budget->failed)
        table->entries[id].value = value;
    return value;
}

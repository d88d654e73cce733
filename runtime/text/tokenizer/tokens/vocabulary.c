#include "runtime/text/tokenizer/tokens/vocabulary.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/hash.h"
#include "base/scoped.h"

enum {
    FEWEST_SLOTS = 1024 /* A power of two. */
};

void vocabulary_release(struct vocabulary *vocabulary)
{
    free(vocabulary->entries);
    free(vocabulary->slots);
    buffer_release(&vocabulary->spellings);
}

struct token_bytes vocabulary_spelling(const struct vocabulary *vocabulary, int32_t id)
{
    const struct vocabulary_entry *entry = &vocabulary->entries[id];
    return (struct token_bytes){buffer_string(&vocabulary->spellings) + entry->spelling_offset,
                                entry->spelling_length};
}

/* The slot that holds this spelling, or else the free one where it belongs. */
static int32_t *find_slot(const struct vocabulary *vocabulary, const char *spelling, size_t length)
{
    for (size_t index = hash_bytes(spelling, length);; index++) {
        int32_t *slot = &vocabulary->slots[index & (vocabulary->slot_count - 1)];
        if (*slot == NO_TOKEN)
            return slot;
        struct token_bytes held = vocabulary_spelling(vocabulary, *slot);
        if (held.length == length && memcmp(held.data, spelling, length) == 0)
            return slot;
    }
}

static void index_token(struct vocabulary *vocabulary, int32_t id)
{
    struct token_bytes spelling = vocabulary_spelling(vocabulary, id);
    *find_slot(vocabulary, spelling.data, spelling.length) = id;
}

static bool grow_index(struct vocabulary *vocabulary, size_t token_count)
{
    size_t old_count = vocabulary->slot_count;
    size_t count = MAX(old_count, FEWEST_SLOTS);
    while (count < 2 * token_count)
        count *= 2;
    if (count == old_count)
        return true;
    int32_t *slots = malloc(count * sizeof *slots);
    if (!slots)
        return false;
    for (size_t i = 0; i < count; i++)
        slots[i] = NO_TOKEN;

    SCOPED_MEMORY int32_t *old_slots = vocabulary->slots;
    vocabulary->slots = slots;
    vocabulary->slot_count = count;
    for (size_t i = 0; i < old_count; i++)
        if (old_slots[i] != NO_TOKEN)
            index_token(vocabulary, old_slots[i]);
    return true;
}

bool vocabulary_add(struct vocabulary *vocabulary, const char *spelling, size_t length, int64_t id,
                    struct error *err)
{
    if (id < 0 || id >= MAX_VOCABULARY)
        return error_set(err, ERROR_INVALID, "a token's id is outside 0 to %d", MAX_VOCABULARY - 1);
    size_t size = MAX(vocabulary->size, (size_t)id + 1);
    if (!ARRAY_RESERVE(vocabulary->entries, vocabulary->capacity, size) ||
        !grow_index(vocabulary, size))
        return error_out_of_memory(err);
    while (vocabulary->size < size)
        vocabulary->entries[vocabulary->size++] = (struct vocabulary_entry){0};

    struct vocabulary_entry *entry = &vocabulary->entries[id];
    if (entry->spelling_length > 0)
        return error_set(err, ERROR_INVALID, "two tokens have the id %" PRId64, id);
    entry->spelling_offset = (uint32_t)vocabulary->spellings.length;
    entry->spelling_length = (uint32_t)length;
    buffer_append(&vocabulary->spellings, spelling, length);
    if (!buffer_check(&vocabulary->spellings, err))
        return false;
    index_token(vocabulary, (int32_t)id);
    return true;
}

int32_t vocabulary_find(const struct vocabulary *vocabulary, const char *spelling, size_t length)
{
    return vocabulary->slots ? *find_slot(vocabulary, spelling, length) : NO_TOKEN;
}

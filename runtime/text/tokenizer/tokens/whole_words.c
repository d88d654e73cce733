#include "runtime/text/tokenizer/tokens/whole_words.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

struct whole_word {
    int32_t id;
    uint8_t length; /* 0 in a free slot. */
    char bytes[MAX_WHOLE_WORD_BYTES];
};

bool whole_words_reserve(struct whole_words *words, uint32_t count, struct error *err)
{
    words->slot_count = 2 * (size_t)count + 1;
    words->slots = calloc(words->slot_count, sizeof *words->slots);
    return words->slots || error_out_of_memory(err);
}

void whole_words_release(struct whole_words *words)
{
    free(words->slots);
}

/* The slot that holds this word, or else the free one where it belongs. */
static struct whole_word *find_slot(const struct whole_words *words, struct token_bytes word)
{
    uint64_t hash = (uint32_t)hash_bytes(word.data, word.length);
    size_t index = hash * words->slot_count >> 32;
    for (;; index = index + 1 < words->slot_count ? index + 1 : 0) {
        struct whole_word *slot = &words->slots[index];
        if (slot->length == 0 ||
            (slot->length == word.length && memcmp(slot->bytes, word.data, word.length) == 0))
            return slot;
    }
}

void whole_words_add(struct whole_words *words, struct token_bytes spelling, int32_t id)
{
    struct whole_word *slot = find_slot(words, spelling);
    slot->id = id;
    slot->length = (uint8_t)spelling.length;
    memcpy(slot->bytes, spelling.data, spelling.length);
}

int32_t whole_words_find(const struct whole_words *words, struct token_bytes word)
{
    if (word.length > MAX_WHOLE_WORD_BYTES)
        return NO_TOKEN;
    const struct whole_word *slot = find_slot(words, word);
    return slot->length > 0 ? slot->id : NO_TOKEN;
}

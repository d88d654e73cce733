#include "runtime/text/grammar/storage/words.h"

#include <stdlib.h>
#include <string.h>

void words_append(struct budget *budget, struct words *words, const uint32_t *items, size_t count)
{
    if (count == 0 || !BUDGET_RESERVE(budget, words->items, words->capacity, words->count + count))
        return;
    memcpy(words->items + words->count, items, count * sizeof *items);
    words->count += count;
}

bool words_fill(struct budget *budget, struct words *words, size_t count, uint32_t word)
{
    words->count = 0;
    if (!BUDGET_RESERVE(budget, words->items, words->capacity, count))
        return false;
    while (words->count < count)
        words->items[words->count++] = word;
    return true;
}

void words_release(struct words *words)
{
    free(words->items);
    *words = (struct words){0};
}

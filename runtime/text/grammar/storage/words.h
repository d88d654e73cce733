/* A growing list of ids and the like, paid for from a budget. */
#pragma once

#include "runtime/text/grammar/storage/budget.h"

/* Starts as {0}. */
struct words {
    uint32_t *items;
    size_t count;
    size_t capacity;
};

static inline void words_push(struct budget *budget, struct words *words, uint32_t word)
{
    if (BUDGET_RESERVE(budget, words->items, words->capacity, words->count + 1))
        words->items[words->count++] = word;
}

void words_append(struct budget *budget, struct words *words, const uint32_t *items, size_t count);
/* Makes the list `count` copies of `word`. */
bool words_fill(struct budget *budget, struct words *words, size_t count, uint32_t word);
void words_release(struct words *words);
#define SCOPED_WORDS __attribute__((cleanup(words_release))) struct words

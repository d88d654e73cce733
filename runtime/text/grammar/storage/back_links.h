/* Who points at whom, for walking an automaton backwards. */
#pragma once

#include <stdlib.h>

#include "runtime/text/grammar/storage/words.h"

struct back_link {
    uint32_t source;
    uint32_t next; /* The next link to the same target, or NO_ID. */
};

/* Starts as {0}. */
struct back_links {
    struct words first; /* By target: an index into `links`, or NO_ID. */
    struct back_link *links;
    size_t count;
    size_t capacity;
};

static inline bool back_links_start(struct budget *budget, struct back_links *back, size_t targets)
{
    return words_fill(budget, &back->first, targets, NO_ID);
}

static inline void back_links_add(struct budget *budget, struct back_links *back, uint32_t source,
                                  uint32_t target)
{
    if (!BUDGET_RESERVE(budget, back->links, back->capacity, back->count + 1))
        return;
    back->links[back->count] = (struct back_link){source, back->first.items[target]};
    back->first.items[target] = (uint32_t)back->count++;
}

static inline void back_links_release(struct back_links *back)
{
    words_release(&back->first);
    free(back->links);
}

#define SCOPED_BACK_LINKS __attribute__((cleanup(back_links_release))) struct back_links

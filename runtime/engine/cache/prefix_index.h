/* Finds a full page by what it holds. It only maps: the pool decides how long a page stays. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/digest.h"
#include "base/error.h"
#include "base/scoped.h"

/* Names a page's contents: the SHA-256 of its scope and of every token up to its end. */
struct page_key {
    struct digest chain;
    uint32_t group; /* The pages of a snapshot count on from the last group. */
};

struct prefix_index;

struct prefix_index *prefix_index_new(uint32_t page_count, struct error *err);
void prefix_index_free(struct prefix_index *index); /* Accepts NULL. */
DEFINE_SCOPED(prefix_index)

void prefix_index_clear(struct prefix_index *index);
/* NO_PAGE if it is not there. */
int32_t prefix_index_find(const struct prefix_index *index, const struct page_key *key);
/* Does nothing if the page or the key is already there. */
void prefix_index_insert(struct prefix_index *index, const struct page_key *key, int32_t page);
void prefix_index_remove(struct prefix_index *index, int32_t page); /* It must be there. */
bool prefix_index_holds(const struct prefix_index *index, int32_t page);

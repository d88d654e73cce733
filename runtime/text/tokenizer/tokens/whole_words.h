/* The short words that are one token each, as most of a text's are. Unlike the vocabulary, it keeps
 * a spelling beside its id, so a search costs one read from memory and not three. */
#pragma once

#include "runtime/text/tokenizer/tokens/tokens.h"

enum {
    MAX_WHOLE_WORD_BYTES = 19
};

/* Starts as {0}. */
struct whole_words {
    struct whole_word *slots;
    size_t slot_count;
};

/* Comes first, and makes room for all that will be added. */
bool whole_words_reserve(struct whole_words *words, uint32_t count, struct error *err);
void whole_words_release(struct whole_words *words);

/* The spelling has from 1 to MAX_WHOLE_WORD_BYTES bytes. */
void whole_words_add(struct whole_words *words, struct token_bytes spelling, int32_t id);
int32_t whole_words_find(const struct whole_words *words,
                         struct token_bytes word); /* Or NO_TOKEN. */

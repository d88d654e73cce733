/* The tokens of a tokenizer, by id and by their spelling in tokenizer.json. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "runtime/text/tokenizer/tokens/tokens.h"

enum {
    MAX_VOCABULARY = 1 << 21
};

/* An id that no token has is all zeros. */
struct vocabulary_entry {
    uint32_t spelling_offset;
    uint32_t spelling_length;
    bool in_model; /* Only `added_tokens` has the others. */
    bool added;
    bool control;
};

/* Starts as {0}. */
struct vocabulary {
    struct vocabulary_entry *entries;
    size_t capacity;
    uint32_t size;
    struct buffer spellings;
    int32_t *slots; /* A hash table of ids, at most half full. */
    size_t slot_count;
};

void vocabulary_release(struct vocabulary *vocabulary);
/* Refuses an id that is taken. Of two tokens with one spelling, the later is found. */
bool vocabulary_add(struct vocabulary *vocabulary, const char *spelling, size_t length, int64_t id,
                    struct error *err);
int32_t vocabulary_find(const struct vocabulary *vocabulary, const char *spelling, size_t length);
struct token_bytes vocabulary_spelling(const struct vocabulary *vocabulary, int32_t id);

/* A vocabulary's layout. Code outside the grammar's folders sees only vocabulary.h. */
#pragma once

#include "runtime/text/grammar/masks/vocabulary.h"

/* A longer token is never allowed. This bounds the depth of a trie. */
enum {
    MAX_TOKEN_BYTES = 1024
};

/* Node 0 is the root, and a node's children lie side by side. A token that has the same bytes as
 * another gets a sibling without children. */
struct trie_node {
    int32_t token; /* That ends here, or NO_TOKEN. */
    uint32_t first_child;
    uint32_t child_count : 24;
    uint32_t byte : 8;
};

struct trie {
    struct trie_node *nodes;
    size_t count;
    size_t capacity;
};

struct grammar_vocabulary {
    const struct tokenizer *tokenizer;
    uint32_t size;
    size_t mask_words;
    struct token_list eos_ids;
    struct trie all_text;

    /* Most masks are asked for inside a JSON string, where nearly every token fits. Those that are
     * plain, needing no escape, are ready as masks: mask n has the ones of up to n characters, a
     * last partial one included. Of the others, only those can fit that go from plain text to a
     * quote or a backslash. */
    uint32_t *plain_masks;
    size_t longest_plain;
    struct trie string_enders;
};

static inline void mask_allow(uint32_t *mask, int32_t token)
{
    mask[token / 32] |= 1U << (token % 32);
}

bool is_eos(const struct grammar_vocabulary *vocabulary, int32_t token);
/* The bytes that a token spells for a grammar: none for EOS, a control token or an unknown id. */
struct token_bytes text_of_token(const struct grammar_vocabulary *vocabulary, int32_t token);

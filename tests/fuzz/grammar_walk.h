/* For the grammar targets: compiles a part and writes a seeded output under its masks. */
#pragma once

#include "base/arithmetic.h"
#include "base/hash.h"
#include "runtime/text/grammar/grammar.h"
#include "tests/grammar/mask_allows.h"
#include "tests/support/byte_tokenizer.h"

static const char *const walk_words[] = {
    "ab", "\\\":", "\\\"}",           "\\\",\\\"",    "[]",      "\\n  ",
    "é",  "10",    "\\n</parameter>", "</arg_value>", "<|\\\"|>"};

enum {
    WALK_EOS = 256 + COUNT_OF(walk_words),
    WALK_SIZE = WALK_EOS + 1,
    WALK_TOKENS = 48,
};

static struct tokenizer *walk_tokenizer;

static inline struct grammar_builder *walk_builder_new(void)
{
    static struct grammar_vocabulary *vocabulary;
    struct error err;
    if (!vocabulary) {
        walk_tokenizer = byte_tokenizer_new(walk_words, COUNT_OF(walk_words), &err);
        vocabulary =
            grammar_vocabulary_new(walk_tokenizer, WALK_SIZE, &(int32_t){WALK_EOS}, 1, &err);
    }
    return grammar_builder_new(vocabulary, &err);
}

/* Aborts if nothing is allowed, or if the matcher takes a token that the mask forbids. */
static inline int32_t walk_draw(struct grammar_matcher *matcher, const uint32_t *mask,
                                struct rng *rng)
{
    struct error err;
    int32_t first = (int32_t)rng_below(rng, WALK_SIZE);
    for (int32_t i = 0; i < WALK_SIZE; i++) {
        int32_t token = (first + i) % WALK_SIZE;
        if (mask_allows(mask, token))
            return token;
        if (i == 0 && grammar_matcher_advance(matcher, token, &err))
            break;
    }
    abort();
}

/* Returns whether the output ended by itself. `grammar` may be NULL. */
static inline bool walk_grammar(const struct grammar *grammar, uint64_t seed, int most_tokens,
                                struct buffer *output)
{
    struct error err;
    struct rng rng = {seed};
    SCOPED(grammar_matcher) *matcher = grammar ? grammar_matcher_new(grammar, &err) : NULL;
    uint32_t mask[DIVIDE_UP(WALK_SIZE, 32)];
    for (int i = 0; matcher && i < most_tokens; i++) {
        if (!grammar_matcher_fill_mask(matcher, mask, &err))
            return false;
        int32_t token = walk_draw(matcher, mask, &rng);
        if (token == WALK_EOS)
            return true;
        if (!grammar_matcher_advance(matcher, token, &err)) {
            if (strstr(err.message, "does not allow"))
                abort();
            return false;
        }
        struct token_bytes bytes = tokenizer_token_bytes(walk_tokenizer, token);
        buffer_append(output, bytes.data, bytes.length);
    }
    return false;
}

static inline bool walk(struct grammar_builder *builder, struct grammar_part root, uint64_t seed,
                        struct buffer *output)
{
    SCOPED(grammar) *grammar = grammar_compile(builder, root, &(struct error){0});
    return walk_grammar(grammar, seed, WALK_TOKENS, output);
}

/* Byte-pair encoding of one word. */
#pragma once

#include "base/scoped.h"
#include "runtime/text/tokenizer/file/definition.h"
#include "runtime/text/tokenizer/tokens/vocabulary.h"

struct bpe;

/* Reads the model's settings and merges. Borrows the vocabulary, which must be complete. */
struct bpe *bpe_new(struct definition *definition, const struct vocabulary *vocabulary,
                    struct error *err);
void bpe_free(struct bpe *bpe); /* Accepts NULL. */
DEFINE_SCOPED(bpe)

/* Memory that one thread reuses from word to word. Starts as {0}. */
struct bpe_scratch {
    struct bpe_symbol *symbols;
    size_t symbol_count;
    size_t symbol_capacity;
    uint64_t *heap;
    size_t heap_count;
    size_t heap_capacity;
    size_t held_bytes; /* Of the thread's allowance. */
};

void bpe_scratch_release(struct bpe_scratch *scratch);

/* Appends the ids of valid UTF-8, in n log n time. No control token comes of it but the unknown
 * token, whatever the merges say. It may stop once the list holds `enough_tokens`. */
bool bpe_encode(const struct bpe *bpe, struct bpe_scratch *scratch, const char *word, size_t length,
                size_t enough_tokens, struct token_list *tokens, struct error *err);

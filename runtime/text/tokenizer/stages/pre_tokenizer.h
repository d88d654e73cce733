/* The pre-tokenizer of tokenizer.json, which cuts a text into words: Split, Digits, ByteLevel and
 * Metaspace. */
#pragma once

#include "base/json.h"
#include "base/scoped.h"

struct pre_tokenizer;

/* `json` may be NULL, for one that leaves a text whole. */
struct pre_tokenizer *pre_tokenizer_new(const json_t *json, struct error *err);
void pre_tokenizer_free(struct pre_tokenizer *pre_tokenizer); /* Accepts NULL. */
DEFINE_SCOPED(pre_tokenizer)

struct word_sink {
    bool (*take)(void *context, const char *word, size_t length, struct error *err);
    void *context;
};

/* Hands over each word of valid UTF-8, in order. `opens_text` says that nothing came before. */
bool pre_tokenizer_split(const struct pre_tokenizer *pre_tokenizer, const char *text, size_t length,
                         bool opens_text, struct word_sink sink, struct error *err);

enum prepend_scheme {
    PREPEND_ALWAYS,
    PREPEND_FIRST,
    PREPEND_NEVER,
};

/* When a Metaspace pre-tokenizer puts a space before a text, which its decoder then removes. */
enum prepend_scheme metaspace_prepend_scheme(const json_t *metaspace);

/* A model's tokens, indexed for masking. Made once at start-up; any thread may use it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/scoped.h"
#include "runtime/text/tokenizer/tokenizer.h"

struct grammar_vocabulary;

/* `size` is the model's vocabulary, which sets the length of a mask. Borrows the tokenizer. */
struct grammar_vocabulary *grammar_vocabulary_new(const struct tokenizer *tokenizer, uint32_t size,
                                                  const int32_t *eos_ids, size_t eos_count,
                                                  struct error *err);
void grammar_vocabulary_free(struct grammar_vocabulary *vocabulary); /* Accepts NULL. */
DEFINE_SCOPED(grammar_vocabulary)

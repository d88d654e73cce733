/* Finds the tokens that a recognizer's threads can read, by walking the vocabulary's tries. */
#pragma once

#include "runtime/text/grammar/masks/recognizer.h"
#include "runtime/text/grammar/masks/token_index.h"

/* Writes the whole mask, which is of no use if the recognizer's budget fails. Returns the number
 * of trie nodes visited. */
size_t mask_fill(uint32_t *mask, const struct grammar_vocabulary *vocabulary,
                 struct recognizer *recognizer, const struct words *threads, bool is_complete);

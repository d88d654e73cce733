/* Rules tokens out: those outside a list, and those that would complete a banned run of tokens.
 * What it allows is a function of the tokens generated. Once built it never changes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/scoped.h"
#include "runtime/text/tokenizer/tokenizer.h"

struct token_filter;

/* Allows only `allowed`, or every token if that is empty. Ids must be within the vocabulary. */
struct token_filter *token_filter_new(uint32_t vocabulary, const struct token_list *allowed,
                                      struct error *err);
void token_filter_free(struct token_filter *filter); /* Accepts NULL. */

/* `run` is not empty. */
bool token_filter_ban(struct token_filter *filter, const struct token_list *run, struct error *err);

/* These two accept NULL. */
size_t token_filter_bytes(const struct token_filter *filter);
bool token_filter_follows_tokens(const struct token_filter *filter);

/* Clears the bits of the tokens that may not follow those generated. */
void token_filter_apply(const struct token_filter *filter, const struct token_list *generated,
                        uint32_t *mask);

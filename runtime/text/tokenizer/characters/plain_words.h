/* A short cut past the regular expression for plain English words, which are most of its matches.
 * Oniguruma spends more on setting up a search than on such a word. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether the expression is known to match a plain word, whole and alone, wherever one begins. */
bool regex_takes_plain_words(const char *source, size_t length);

/* The length of the plain word that opens the text, or 0. That is ` ?[A-Z]?[a-z]+`, followed by the
 * end or by ASCII other than a letter or an apostrophe. */
size_t plain_word_length(const char *text, size_t length);

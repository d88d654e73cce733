/* A short cut past the regular expression for plain English words, indentation and punctuation,
 * which are most of its matches. Oniguruma spends more on setting up a search than on these. */
#pragma once

#include <stddef.h>

/* What an expression is known to match, whole and alone, wherever it begins. */
enum plain_cuts {
    PLAIN_NOTHING,
    PLAIN_WORDS,
    PLAIN_WORDS_AND_CODE,
};

enum plain_cuts regex_plain_cuts(const char *source, size_t length);

/* The length of the match that opens the text, or 0 if only the expression can tell. */
size_t plain_word_length(enum plain_cuts cuts, const char *text, size_t length);

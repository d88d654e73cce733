/* Reads regular expressions as JavaScript and Python write them. Where the two disagree on a class
 * such as \W, which takes an accented letter in only one, the term holds only the texts that both
 * would match. */
#pragma once

#include "runtime/text/grammar/terms/term.h"

/* The texts that match from end to end. */
uint32_t regex_whole(struct terms *terms, const char *pattern, size_t length);
/* For a pattern of our own. */
uint32_t regex_of(struct terms *terms, const char *pattern);
/* The texts with a match somewhere, as JSON Schema means a pattern, and those with none. */
uint32_t regex_found(struct terms *terms, const char *pattern, size_t length);
uint32_t regex_not_found(struct terms *terms, const char *pattern, size_t length);

/* The place in a pattern, and the reading of whatever stands for one character. For regex.c. */
#pragma once

#include "runtime/text/grammar/terms/term.h"

struct regex_reader {
    struct terms *terms;
    const char *pattern;
    size_t length;
    size_t at;
    /* Set under a negation, where a class must hold what either dialect takes it to hold. */
    bool generous;
};

/* Passes over `text` if it comes next. */
bool regex_take(struct regex_reader *reader, const char *text);
/* Both fail the budget, and give TERM_NOTHING, which is also NO_CHARACTERS. */
uint32_t regex_invalid(struct regex_reader *reader, const char *problem);
uint32_t regex_unsupported(struct regex_reader *reader, const char *feature);

/* Reads a plain character, an escape, a dot or a class in brackets, and gives its set. */
uint32_t regex_read_set(struct regex_reader *reader);

/* What every stage of compiling one grammar works with. */
#pragma once

#include "runtime/text/grammar/program/program.h"
#include "runtime/text/grammar/terms/term.h"
#include "runtime/text/tokenizer/tokenizer.h"

struct workshop {
    const struct tokenizer *tokenizer;
    struct budget budget;
    struct terms terms;
    struct program program;
    struct intern_table rules; /* Those made so far, by an enum rule_key and its arguments. */
};

enum rule_key {
    RULE_CHARACTER,  /* set, enum spelling */
    RULE_STRING,     /* term, most characters */
    RULE_BARE_VALUE, /* term */
    RULE_FENCED,     /* term, most characters, the term of the closing marker */
    RULE_SPACE,
};

/* Cuts a template into lexemes, and applies Jinja's control of white space with trim_blocks and
 * lstrip_blocks on, as transformers has them. */
#pragma once

#include <stdint.h>

#include "runtime/text/template/jinja/values/value.h"

enum lexeme_kind {
    LEXEME_END,
    LEXEME_TEXT, /* Outside the tags. */
    LEXEME_NAME,
    LEXEME_LITERAL, /* A number or a quoted string. */
    LEXEME_SYMBOL,  /* Also {{ }} {% and %}, without their signs. */
};

struct lexeme {
    enum lexeme_kind kind;
    uint32_t line;
    struct text spelling;
    struct value value;        /* Of a text or a literal. */
    const struct lexeme *next; /* NULL after LEXEME_END. */
};

/* The lexemes may point into `source`. NULL on failure. */
const struct lexeme *jinja_lex(struct workspace *space, struct text source);

/* Each takes one literal off `rest`, which starts with a quote or with a digit. */
struct value jinja_lex_string(struct workspace *space, struct text *rest);
struct value jinja_lex_number(struct workspace *space, struct text *rest, bool whole_only);

/* Turns a set of characters into the nodes that read the bytes of one of them. */
#pragma once

#include "runtime/text/grammar/program/workshop.h"

enum spelling {
    AS_UTF8,
    /* Also with JSON's escapes, and only so where JSON asks for one. A set of a single printable
     * character has just its usual spelling, so that a model cannot garble a fixed name. */
    IN_JSON_STRING,
};

/* The characters that a JSON string may hold without an escape. */
uint32_t unescaped_characters(struct charsets *charsets);

/* AS_UTF8, a set of ASCII characters makes no call, and so may open a rule. */
uint32_t spell_character(struct workshop *shop, uint32_t set, enum spelling spelling,
                         uint32_t next);

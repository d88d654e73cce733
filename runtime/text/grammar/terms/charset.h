/* Sets of characters, known by ids that are equal when the sets are. No set holds a surrogate. */
#pragma once

#include "runtime/text/grammar/storage/intern.h"

enum {
    NO_CHARACTERS,
    ALL_CHARACTERS,
};

enum {
    FIRST_SURROGATE = 0xD800,
    FIRST_LOW_SURROGATE = 0xDC00,
    AFTER_SURROGATES = 0xE000,
    FIRST_PAIRED = 0x10000, /* From here on, UTF-16 needs a high and a low surrogate. */
    LAST_CHARACTER = 0x10FFFF,
};

struct charsets {
    /* A set is its ascending edges: it holds the characters from the first edge up to the second,
     * from the third up to the fourth, and so on. */
    struct intern_table sets;
    struct intern_table results; /* From an operation and its operands to a set. */
    struct words scratch;
};

void charsets_start(struct charsets *charsets, struct budget *budget);
void charsets_release(struct charsets *charsets);

uint32_t charset_range(struct charsets *charsets, uint32_t first, uint32_t last);
uint32_t charset_only(struct charsets *charsets, uint32_t character);
/* Bit c of `categories` selects utf8proc's category c. */
uint32_t charset_of_categories(struct charsets *charsets, uint32_t categories);
uint32_t charset_union(struct charsets *charsets, uint32_t a, uint32_t b);
uint32_t charset_intersection(struct charsets *charsets, uint32_t a, uint32_t b);
uint32_t charset_difference(struct charsets *charsets, uint32_t a, uint32_t b);

/* The set must not be empty. */
uint32_t charset_first(const struct charsets *charsets, uint32_t set);
bool charset_is_single(const struct charsets *charsets, uint32_t set);

enum coverage {
    COVERS_NONE,
    COVERS_SOME,
    COVERS_ALL,
};

enum coverage charset_coverage(const struct charsets *charsets, uint32_t set, uint32_t first,
                               uint32_t last);

static inline bool charset_holds(const struct charsets *charsets, uint32_t set, uint32_t character)
{
    return charset_coverage(charsets, set, character, character) == COVERS_ALL;
}

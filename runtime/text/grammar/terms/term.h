/* Terms describe sets of texts: regular expressions with look-ahead, intersection and complement.
 * Each is kept once and in a simplified form, so that taking derivatives reaches only finitely
 * many. Patterns, formats, enums, lengths and numeric bounds all become terms. */
#pragma once

#include "runtime/text/grammar/terms/charset.h"

#define UNBOUNDED UINT32_MAX

/* The first four have no arguments, and each is also the id of the one term of its kind. */
enum term_kind {
    TERM_NOTHING,
    TERM_EMPTY, /* The empty text. */
    TERM_ANYTHING,
    TERM_START,     /* The empty text, at the very beginning. */
    TERM_CHARACTER, /* set */
    TERM_CONCAT,    /* head, tail */
    TERM_REPEAT,    /* term, least, most */
    TERM_LOOK,      /* term */
    TERM_OR,        /* terms, ascending */
    TERM_AND,       /* terms, ascending */
    TERM_NOT,       /* term */
    TERM_MULTIPLE,  /* the fields of a struct multiple */
};

struct terms {
    struct budget *budget;
    struct charsets charsets;
    struct intern_table table; /* A key is a kind and its arguments. */
    bool loosens;              /* What a schema asks and we cannot enforce is left out. */
    bool omits_large_number;   /* Of a `const` or an `enum`. It may be why nothing matches. */
};

void terms_start(struct terms *terms, struct budget *budget);
void terms_release(struct terms *terms);

uint32_t term_character(struct terms *terms, uint32_t set);
uint32_t term_range(struct terms *terms, uint32_t first, uint32_t last);
/* `text` must be valid UTF-8. */
uint32_t term_literal(struct terms *terms, const char *text, size_t length);
uint32_t term_concat(struct terms *terms, uint32_t head, uint32_t tail);
uint32_t term_concat_all(struct terms *terms, const struct words *parts);
uint32_t term_repeat(struct terms *terms, uint32_t term, uint32_t least, uint32_t most);
/* Any text of so many characters. */
uint32_t term_any_text(struct terms *terms, uint32_t least, uint32_t most);
/* The empty text, where all the rest of the text matches `term`. */
uint32_t term_look(struct terms *terms, uint32_t term);
uint32_t term_or(struct terms *terms, uint32_t a, uint32_t b);
uint32_t term_or_all(struct terms *terms, const struct words *options);

/* These two must reach to the end of the text: nothing may be concatenated after them. */
uint32_t term_and(struct terms *terms, uint32_t a, uint32_t b);
uint32_t term_not(struct terms *terms, uint32_t term);

/* Digits and a point, which make a multiple of `modulus` when the point is moved by `places`. */
struct multiple {
    uint32_t modulus;
    uint32_t places;
    uint32_t remainder; /* Of the digits so far. */
    uint32_t after_point;
};

uint32_t term_multiple(struct terms *terms, struct multiple multiple);

static inline enum term_kind term_kind(const struct terms *terms, uint32_t term)
{
    return intern_key(&terms->table, term)[0];
}

static inline uint32_t term_argument(const struct terms *terms, uint32_t term, size_t index)
{
    return intern_key(&terms->table, term)[1 + index];
}

static inline size_t term_argument_count(const struct terms *terms, uint32_t term)
{
    return intern_length(&terms->table, term) - 1;
}

/* Whether the term matches when no text is left. */
bool term_accepts_end(const struct terms *terms, uint32_t term, bool at_start);
/* Whether it holds a look-ahead or TERM_START, so that what it matches depends on its place. */
bool term_has_assertion(const struct terms *terms, uint32_t term);

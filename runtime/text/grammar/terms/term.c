#include "runtime/text/grammar/terms/term.h"

#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/utf8.h"

/* The value kept with each term. */
enum {
    ACCEPTS_END_AT_START = 1,
    ACCEPTS_END_LATER = 2,
    ACCEPTS_END = ACCEPTS_END_AT_START | ACCEPTS_END_LATER,
    HAS_ASSERTION = 4,
};

static uint32_t traits_of(const struct terms *terms, uint32_t term)
{
    return intern_value(&terms->table, term);
}

bool term_accepts_end(const struct terms *terms, uint32_t term, bool at_start)
{
    return traits_of(terms, term) & (at_start ? ACCEPTS_END_AT_START : ACCEPTS_END_LATER);
}

bool term_has_assertion(const struct terms *terms, uint32_t term)
{
    return traits_of(terms, term) & HAS_ASSERTION;
}

static uint32_t make(struct terms *terms, const uint32_t *key, size_t length, uint32_t traits)
{
    uint32_t term = intern(&terms->table, key, length);
    intern_set_value(&terms->table, term, traits);
    return term;
}

void terms_start(struct terms *terms, struct budget *budget)
{
    *terms = (struct terms){.budget = budget, .table.budget = budget};
    charsets_start(&terms->charsets, budget);
    make(terms, (uint32_t[]){TERM_NOTHING}, 1, 0);
    make(terms, (uint32_t[]){TERM_EMPTY}, 1, ACCEPTS_END);
    make(terms, (uint32_t[]){TERM_ANYTHING}, 1, ACCEPTS_END);
    make(terms, (uint32_t[]){TERM_START}, 1, ACCEPTS_END_AT_START | HAS_ASSERTION);
}

void terms_release(struct terms *terms)
{
    charsets_release(&terms->charsets);
    intern_table_release(&terms->table);
}

uint32_t term_character(struct terms *terms, uint32_t set)
{
    return set == NO_CHARACTERS ? TERM_NOTHING
                                : make(terms, (uint32_t[]){TERM_CHARACTER, set}, 2, 0);
}

uint32_t term_range(struct terms *terms, uint32_t first, uint32_t last)
{
    return term_character(terms, charset_range(&terms->charsets, first, last));
}

uint32_t term_literal(struct terms *terms, const char *text, size_t length)
{
    uint32_t term = TERM_EMPTY;
    for (size_t at = length; at-- > 0 && !terms->budget->failed;) {
        struct utf8_character character = utf8_decode(text + at, length - at);
        uint32_t code_point = character.code_point;
        if (character.status == UTF8_OK)
            term = term_concat(terms, term_range(terms, code_point, code_point), term);
    }
    return term;
}

uint32_t term_concat(struct terms *terms, uint32_t head, uint32_t tail)
{
    if (head == TERM_NOTHING || tail == TERM_NOTHING)
        return TERM_NOTHING;
    if (head == TERM_EMPTY || tail == TERM_EMPTY)
        return head == TERM_EMPTY ? tail : head;
    uint32_t a = traits_of(terms, head);
    uint32_t b = traits_of(terms, tail);
    if (tail == TERM_ANYTHING && a == ACCEPTS_END)
        return TERM_ANYTHING;
    return make(terms, (uint32_t[]){TERM_CONCAT, head, tail}, 3,
                (a & b & ACCEPTS_END) | ((a | b) & HAS_ASSERTION));
}

uint32_t term_concat_all(struct terms *terms, const struct words *parts)
{
    uint32_t term = TERM_EMPTY;
    for (size_t i = parts->count; i-- > 0;)
        term = term_concat(terms, parts->items[i], term);
    return term;
}

uint32_t term_repeat(struct terms *terms, uint32_t term, uint32_t least, uint32_t most)
{
    if (least > most || (term == TERM_NOTHING && least > 0))
        return TERM_NOTHING;
    if (most == 0 || term == TERM_NOTHING || term == TERM_EMPTY)
        return TERM_EMPTY;
    if (least == 0 && most == UNBOUNDED && term_kind(terms, term) == TERM_CHARACTER &&
        term_argument(terms, term, 0) == ALL_CHARACTERS)
        return TERM_ANYTHING;

    /* A derivative takes the first round not to be empty. That is harmless only where an empty
     * round could as well come last, or be left out. */
    uint32_t traits = traits_of(terms, term);
    if (least > 0 && (traits & HAS_ASSERTION)) {
        uint32_t rounds = term_repeat(terms, term, 0, most == UNBOUNDED ? most : most - least);
        for (uint32_t i = 0; i < least && !terms->budget->failed; i++)
            rounds = term_concat(terms, term, rounds);
        return rounds;
    }
    if (traits & ACCEPTS_END)
        least = 0;
    return make(terms, (uint32_t[]){TERM_REPEAT, term, least, most}, 4,
                traits | (least == 0 ? ACCEPTS_END : 0));
}

uint32_t term_any_text(struct terms *terms, uint32_t least, uint32_t most)
{
    return term_repeat(terms, term_character(terms, ALL_CHARACTERS), least, most);
}

uint32_t term_look(struct terms *terms, uint32_t term)
{
    if (term == TERM_NOTHING || term == TERM_ANYTHING)
        return term == TERM_ANYTHING ? TERM_EMPTY : TERM_NOTHING;
    return make(terms, (uint32_t[]){TERM_LOOK, term}, 2, traits_of(terms, term) | HAS_ASSERTION);
}

static int compare_ids(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* Makes a TERM_OR or TERM_AND whose operands are flat, sorted and distinct. */
static uint32_t join(struct terms *terms, enum term_kind kind, const uint32_t *operands,
                     size_t count)
{
    uint32_t neutral = kind == TERM_OR ? TERM_NOTHING : TERM_ANYTHING;
    uint32_t decisive = kind == TERM_OR ? TERM_ANYTHING : TERM_NOTHING;
    if (count == 2 && (operands[0] == neutral || operands[1] == neutral))
        return operands[0] == neutral ? operands[1] : operands[0];

    SCOPED_WORDS key = {0};
    words_push(terms->budget, &key, kind);
    for (size_t i = 0; i < count; i++) {
        if (operands[i] == decisive)
            return decisive;
        if (term_kind(terms, operands[i]) == kind)
            words_append(terms->budget, &key, intern_key(&terms->table, operands[i]) + 1,
                         term_argument_count(terms, operands[i]));
        else if (operands[i] != neutral)
            words_push(terms->budget, &key, operands[i]);
    }
    if (!budget_spend(terms->budget, 2 * key.count) || key.count < 2)
        return neutral;

    qsort(key.items + 1, key.count - 1, sizeof *key.items, compare_ids);
    size_t length = 1;
    uint32_t any = 0;
    uint32_t all = ACCEPTS_END;
    for (size_t i = 1; i < key.count; i++) {
        any |= traits_of(terms, key.items[i]);
        all &= traits_of(terms, key.items[i]);
        if (i == 1 || key.items[i] != key.items[length - 1])
            key.items[length++] = key.items[i];
    }
    if (length == 2)
        return key.items[1];
    return make(terms, key.items, length, kind == TERM_OR ? any : all | (any & HAS_ASSERTION));
}

uint32_t term_or(struct terms *terms, uint32_t a, uint32_t b)
{
    return join(terms, TERM_OR, (uint32_t[]){a, b}, 2);
}

uint32_t term_or_all(struct terms *terms, const struct words *options)
{
    return join(terms, TERM_OR, options->items, options->count);
}

uint32_t term_and(struct terms *terms, uint32_t a, uint32_t b)
{
    return join(terms, TERM_AND, (uint32_t[]){a, b}, 2);
}

uint32_t term_not(struct terms *terms, uint32_t term)
{
    if (term == TERM_NOTHING || term == TERM_ANYTHING)
        return term == TERM_NOTHING ? TERM_ANYTHING : TERM_NOTHING;
    if (term_kind(terms, term) == TERM_NOT)
        return term_argument(terms, term, 0);
    return make(terms, (uint32_t[]){TERM_NOT, term}, 2, traits_of(terms, term) ^ ACCEPTS_END);
}

uint32_t term_multiple(struct terms *terms, struct multiple multiple)
{
    uint64_t remainder = multiple.remainder;
    for (uint32_t i = 0; i < multiple.places; i++)
        remainder = remainder * 10 % multiple.modulus;
    const uint32_t key[] = {TERM_MULTIPLE, multiple.modulus, multiple.places, multiple.remainder,
                            multiple.after_point};
    return make(terms, key, COUNT_OF(key), remainder == 0 ? ACCEPTS_END : 0);
}

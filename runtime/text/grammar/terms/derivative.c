#include "runtime/text/grammar/terms/derivative.h"

#include "base/utf8.h"

void deriver_release(struct deriver *deriver)
{
    words_release(&deriver->holding_sets);
    words_release(&deriver->lacking_sets);
}

static bool is_in(struct deriver *deriver, uint32_t set)
{
    bool holds = charset_holds(&deriver->terms->charsets, set, deriver->character);
    words_push(deriver->terms->budget, holds ? &deriver->holding_sets : &deriver->lacking_sets,
               set);
    return holds;
}

static bool is_character(struct deriver *deriver, uint32_t character)
{
    return is_in(deriver, charset_only(&deriver->terms->charsets, character));
}

/* What the rest of the text must match for `term` to match the empty text here. */
static uint32_t empty_condition(struct deriver *deriver, uint32_t term)
{
    struct terms *terms = deriver->terms;
    enum term_kind kind = term_kind(terms, term);
    if (kind == TERM_LOOK)
        return term_argument(terms, term, 0);
    if (!term_has_assertion(terms, term) || kind == TERM_START || kind == TERM_REPEAT)
        return term_accepts_end(terms, term, deriver->at_start) ? TERM_ANYTHING : TERM_NOTHING;
    if (!budget_enter(terms->budget))
        return TERM_NOTHING;

    uint32_t decisive = kind == TERM_OR ? TERM_ANYTHING : TERM_NOTHING;
    uint32_t condition = term_not(terms, decisive);
    for (size_t i = 0; i < term_argument_count(terms, term) && condition != decisive; i++) {
        uint32_t own = empty_condition(deriver, term_argument(terms, term, i));
        condition =
            kind == TERM_OR ? term_or(terms, condition, own) : term_and(terms, condition, own);
    }
    budget_leave(terms->budget);
    return condition;
}

/* Concatenates each option apart, which lets equal ones meet and keeps the states few. */
static uint32_t continue_with(struct terms *terms, uint32_t head, uint32_t tail)
{
    if (term_kind(terms, head) != TERM_OR)
        return term_concat(terms, head, tail);
    SCOPED_WORDS options = {0};
    for (size_t i = 0; i < term_argument_count(terms, head); i++)
        words_push(terms->budget, &options,
                   term_concat(terms, term_argument(terms, head, i), tail));
    return term_or_all(terms, &options);
}

static uint32_t derive_term(struct deriver *deriver, uint32_t term);

/* Any part may take the character, if all before it match the empty text. */
static uint32_t derive_concat(struct deriver *deriver, uint32_t term)
{
    struct terms *terms = deriver->terms;
    uint32_t result = TERM_NOTHING;
    uint32_t condition = TERM_ANYTHING;
    while (condition != TERM_NOTHING && !terms->budget->failed) {
        bool is_last = term_kind(terms, term) != TERM_CONCAT;
        uint32_t head = is_last ? term : term_argument(terms, term, 0);
        term = is_last ? TERM_EMPTY : term_argument(terms, term, 1);
        uint32_t rest = continue_with(terms, derive_term(deriver, head), term);
        result = term_or(terms, result, term_concat(terms, term_look(terms, condition), rest));
        if (is_last)
            break;
        condition =
            term_and(terms, condition, derive_term(deriver, empty_condition(deriver, head)));
    }
    return result;
}

static uint32_t derive_repeat(struct deriver *deriver, uint32_t term)
{
    struct terms *terms = deriver->terms;
    uint32_t body = term_argument(terms, term, 0);
    uint32_t least = term_argument(terms, term, 1);
    uint32_t most = term_argument(terms, term, 2);
    uint32_t first = derive_term(deriver, body);
    if (first == TERM_NOTHING)
        return TERM_NOTHING;
    if (least > 0)
        least--;
    if (most != UNBOUNDED)
        most--;
    return continue_with(terms, first, term_repeat(terms, body, least, most));
}

static uint32_t derive_or(struct deriver *deriver, uint32_t term)
{
    struct terms *terms = deriver->terms;
    SCOPED_WORDS options = {0};
    for (size_t i = 0; i < term_argument_count(terms, term); i++) {
        uint32_t option = derive_term(deriver, term_argument(terms, term, i));
        if (option != TERM_NOTHING)
            words_push(terms->budget, &options, option);
    }
    return term_or_all(terms, &options);
}

static uint32_t derive_and(struct deriver *deriver, uint32_t term)
{
    struct terms *terms = deriver->terms;
    uint32_t result = TERM_ANYTHING;
    for (size_t i = 0; i < term_argument_count(terms, term) && result != TERM_NOTHING; i++)
        result = term_and(terms, result, derive_term(deriver, term_argument(terms, term, i)));
    return result;
}

static uint32_t derive_multiple(struct deriver *deriver, uint32_t term)
{
    struct terms *terms = deriver->terms;
    struct multiple next = {term_argument(terms, term, 0), term_argument(terms, term, 1),
                            term_argument(terms, term, 2), term_argument(terms, term, 3)};
    if (next.after_point && next.places == 0)
        return is_character(deriver, '0') ? term : TERM_NOTHING;
    if (!next.after_point && next.places > 0 && is_character(deriver, '.')) {
        next.after_point = true;
        return term_multiple(terms, next);
    }
    for (uint32_t digit = 0; digit < 10; digit++) {
        if (!is_character(deriver, '0' + digit))
            continue;
        next.remainder = (uint32_t)(((uint64_t)next.remainder * 10 + digit) % next.modulus);
        if (next.after_point)
            next.places--;
        return term_multiple(terms, next);
    }
    return TERM_NOTHING;
}

static uint32_t derive_by_kind(struct deriver *deriver, uint32_t term)
{
    struct terms *terms = deriver->terms;
    switch (term_kind(terms, term)) {
    case TERM_ANYTHING:
        return TERM_ANYTHING;
    case TERM_CHARACTER:
        return is_in(deriver, term_argument(terms, term, 0)) ? TERM_EMPTY : TERM_NOTHING;
    case TERM_CONCAT:
        return derive_concat(deriver, term);
    case TERM_REPEAT:
        return derive_repeat(deriver, term);
    case TERM_OR:
        return derive_or(deriver, term);
    case TERM_AND:
        return derive_and(deriver, term);
    case TERM_NOT:
        return term_not(terms, derive_term(deriver, term_argument(terms, term, 0)));
    case TERM_MULTIPLE:
        return derive_multiple(deriver, term);
    default:
        return TERM_NOTHING;
    }
}

static uint32_t derive_term(struct deriver *deriver, uint32_t term)
{
    if (term == TERM_NOTHING || !budget_enter(deriver->terms->budget))
        return TERM_NOTHING;
    uint32_t result = derive_by_kind(deriver, term);
    budget_leave(deriver->terms->budget);
    return result;
}

uint32_t derive(struct deriver *deriver, uint32_t term, uint32_t character, bool at_start)
{
    deriver->character = character;
    deriver->at_start = at_start;
    deriver->holding_sets.count = 0;
    deriver->lacking_sets.count = 0;
    return derive_term(deriver, term);
}

uint32_t deriver_alike_characters(struct deriver *deriver, uint32_t candidates)
{
    struct charsets *charsets = &deriver->terms->charsets;
    uint32_t alike = candidates;
    for (size_t i = 0; i < deriver->holding_sets.count && !charset_is_single(charsets, alike); i++)
        alike = charset_intersection(charsets, alike, deriver->holding_sets.items[i]);
    for (size_t i = 0; i < deriver->lacking_sets.count && !charset_is_single(charsets, alike); i++)
        alike = charset_difference(charsets, alike, deriver->lacking_sets.items[i]);
    return alike;
}

bool term_matches(struct terms *terms, uint32_t term, const char *text, size_t length)
{
    SCOPED_DERIVER deriver = {.terms = terms};
    for (size_t at = 0; at < length && term != TERM_NOTHING;) {
        struct utf8_character character = utf8_decode(text + at, length - at);
        term = derive(&deriver, term, character.code_point, at == 0);
        at += character.length;
    }
    return term_accepts_end(terms, term, length == 0);
}

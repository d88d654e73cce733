#include "runtime/text/grammar/program/spelling.h"

#include <string.h>

#include "base/arithmetic.h"

enum {
    MOST_DIGITS = 6
};

/* Writes some bits of a character as one byte, after a fixed text. */
struct digit {
    uint8_t bits;
    uint8_t added; /* To the value of the bits. */
    const char *before;
};

/* A way to write the characters from `first` to `last`, by their distance from `origin`. */
struct form {
    uint32_t first;
    uint32_t last;
    uint32_t origin;
    bool hexadecimal;
    struct digit digits[MOST_DIGITS + 1]; /* Ends with one of no bits. */
};

static const struct form utf8_forms[] = {
    {0, 0x7F, .digits = {{7, 0, ""}}},
    {0x80, 0x7FF, .digits = {{5, 0xC0, ""}, {6, 0x80, ""}}},
    {0x800, 0xFFFF, .digits = {{4, 0xE0, ""}, {6, 0x80, ""}, {6, 0x80, ""}}},
    {0x10000, LAST_CHARACTER,
     .digits = {{3, 0xF0, ""}, {6, 0x80, ""}, {6, 0x80, ""}, {6, 0x80, ""}}},
};

/* What follows \u: four digits, or those of a pair of surrogates, D8 to DB and DC to DF. */
static const struct form short_escape = {
    0, 0xFFFF, .hexadecimal = true, .digits = {{4, 0, ""}, {4, 0, ""}, {4, 0, ""}, {4, 0, ""}}};
static const struct form surrogate_pair = {
    FIRST_PAIRED, LAST_CHARACTER, .origin = FIRST_PAIRED, .hexadecimal = true,
    .digits = {{2, 8, "d"}, {4, 0, ""}, {4, 0, ""}, {2, 12, "\\ud"}, {4, 0, ""}, {4, 0, ""}}};

struct speller {
    struct workshop *shop;
    const struct form *form;
    uint32_t set;
    uint32_t any_from[MOST_DIGITS]; /* Reads any digits from this one on. NODE_DEAD until made. */
};

static uint32_t spell_values(struct speller *speller, unsigned low, unsigned high, uint32_t next)
{
    struct program *program = &speller->shop->program;
    if (!speller->form->hexadecimal)
        return program_bytes(program, low, high, next);
    uint32_t node = program_bytes(program, '0' + low, '0' + MIN(high, 9), next);
    for (const char *ten = "aA"; *ten && high >= 10; ten++) {
        uint32_t letters = program_bytes(program, *ten + MAX(low, 10) - 10, *ten + high - 10, next);
        node = program_fork(program, node, letters);
    }
    return node;
}

/* A `d` is a hexadecimal digit, which may be written in either case. */
static uint32_t spell_before(struct speller *speller, const char *before, uint32_t next)
{
    for (size_t i = strlen(before); i-- > 0;)
        next = before[i] == 'd' ? spell_values(speller, 0xD, 0xD, next)
                                : program_byte(&speller->shop->program, before[i], next);
    return next;
}

static uint32_t spell_block(struct speller *speller, size_t index, uint32_t first, unsigned bits);

/* Values of the digit that go on alike share a node. */
static uint32_t spell_digit(struct speller *speller, size_t index, uint32_t first, unsigned bits)
{
    const struct digit *digit = &speller->form->digits[index];
    unsigned lower_bits = bits - digit->bits;
    unsigned value_count = 1U << digit->bits;
    budget_spend(&speller->shop->budget, value_count / 2);
    uint32_t node = NODE_DEAD;
    uint32_t run_next = NODE_DEAD;
    unsigned run_start = 0;
    for (unsigned value = 0; value <= value_count; value++) {
        uint32_t next = NODE_DEAD;
        if (value < value_count)
            next = spell_block(speller, index + 1, first + (value << lower_bits), lower_bits);
        if (next == run_next)
            continue;
        if (run_next != NODE_DEAD) {
            uint32_t run =
                spell_values(speller, digit->added + run_start, digit->added + value - 1, run_next);
            node = program_fork(&speller->shop->program, node, run);
        }
        run_start = value;
        run_next = next;
    }
    return spell_before(speller, digit->before, node);
}

/* Reads the digits from `index` on, for those of the 2^bits characters from `first` in the set. */
static uint32_t spell_block(struct speller *speller, size_t index, uint32_t first, unsigned bits)
{
    enum coverage coverage = charset_coverage(&speller->shop->terms.charsets, speller->set, first,
                                              first + (1U << bits) - 1);
    if (coverage == COVERS_NONE || speller->shop->budget.failed)
        return NODE_DEAD;
    if (bits == 0)
        return NODE_RETURN;
    if (coverage == COVERS_SOME)
        return spell_digit(speller, index, first, bits);
    if (speller->any_from[index] == NODE_DEAD)
        speller->any_from[index] = spell_digit(speller, index, first, bits);
    return speller->any_from[index];
}

static uint32_t spell_form(struct workshop *shop, const struct form *form, uint32_t set)
{
    struct charsets *charsets = &shop->terms.charsets;
    struct speller speller = {.shop = shop, .form = form};
    speller.set =
        charset_intersection(charsets, set, charset_range(charsets, form->first, form->last));
    unsigned bits = 0;
    for (const struct digit *digit = form->digits; digit->bits > 0; digit++)
        bits += digit->bits;
    return spell_block(&speller, 0, form->origin, bits);
}

static uint32_t spell_escapes(struct workshop *shop, uint32_t set)
{
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    static const char letters[] = "\"\\/bfnrt";
    struct program *program = &shop->program;
    uint32_t basic = spell_form(shop, &short_escape, set);
    uint32_t digits = program_fork(program, basic, spell_form(shop, &surrogate_pair, set));
    uint32_t node = program_byte(program, 'u', digits);
    for (size_t i = 0; meanings[i]; i++)
        if (charset_holds(&shop->terms.charsets, set, (uint8_t)meanings[i]))
            node = program_fork(program, node, program_byte(program, letters[i], NODE_RETURN));
    return program_byte(program, '\\', node);
}

uint32_t unescaped_characters(struct charsets *charsets)
{
    uint32_t set = charset_range(charsets, ' ', LAST_CHARACTER);
    set = charset_difference(charsets, set, charset_only(charsets, '"'));
    return charset_difference(charsets, set, charset_only(charsets, '\\'));
}

static uint32_t character_rule(struct workshop *shop, uint32_t set, enum spelling spelling)
{
    uint32_t known = intern(&shop->rules, (uint32_t[]){RULE_CHARACTER, set, spelling}, 3);
    if (intern_value(&shop->rules, known) != NO_ID)
        return intern_value(&shop->rules, known);

    struct charsets *charsets = &shop->terms.charsets;
    uint32_t rule = NODE_DEAD;
    if (spelling == IN_JSON_STRING) {
        rule = spell_escapes(shop, set);
        set = charset_intersection(charsets, set, unescaped_characters(charsets));
    }
    for (size_t i = 0; i < COUNT_OF(utf8_forms); i++)
        rule = program_fork(&shop->program, rule, spell_form(shop, &utf8_forms[i], set));
    return intern_set_value(&shop->rules, known, rule);
}

static uint32_t spell_ascii(struct workshop *shop, uint32_t set, uint32_t next)
{
    const struct intern_table *sets = &shop->terms.charsets.sets;
    const uint32_t *edges = intern_key(sets, set);
    uint32_t node = NODE_DEAD;
    for (size_t i = 0; i < intern_length(sets, set); i += 2)
        node = program_fork(&shop->program, node,
                            program_bytes(&shop->program, edges[i], edges[i + 1] - 1, next));
    return node;
}

uint32_t spell_character(struct workshop *shop, uint32_t set, enum spelling spelling, uint32_t next)
{
    struct charsets *charsets = &shop->terms.charsets;
    if (spelling == AS_UTF8 && charset_coverage(charsets, set, 0x80, LAST_CHARACTER) == COVERS_NONE)
        return spell_ascii(shop, set, next);
    if (spelling == IN_JSON_STRING && charset_is_single(charsets, set)) {
        uint32_t character = charset_first(charsets, set);
        if (character == '"' || character == '\\')
            return program_byte(&shop->program, '\\', spell_ascii(shop, set, next));
        if (character >= ' ' && character <= '~')
            return spell_ascii(shop, set, next);
    }
    return program_add(&shop->program, NODE_CALL, character_rule(shop, set, spelling), next);
}

#include "runtime/text/grammar/terms/regex_reader.h"

#include <ctype.h>
#include <string.h>
#include <utf8proc.h>

#include "base/arithmetic.h"
#include "base/utf8.h"

enum {
    MOST_QUOTED_BYTES = 200
};

/* The bits of utf8proc's categories from `first` to `last`. */
#define CATEGORIES(first, last)                                                                    \
    ((2U << UTF8PROC_CATEGORY_##last) - (1U << UTF8PROC_CATEGORY_##first))

bool regex_take(struct regex_reader *reader, const char *text)
{
    size_t length = strlen(text);
    if (reader->length - reader->at < length ||
        memcmp(reader->pattern + reader->at, text, length) != 0)
        return false;
    reader->at += length;
    return true;
}

uint32_t regex_invalid(struct regex_reader *reader, const char *problem)
{
    budget_fail(reader->terms->budget, ERROR_INVALID, "the pattern `%.*s` has %s at byte %zu",
                (int)MIN(reader->length, MOST_QUOTED_BYTES), reader->pattern, problem, reader->at);
    return TERM_NOTHING;
}

uint32_t regex_unsupported(struct regex_reader *reader, const char *feature)
{
    budget_fail(reader->terms->budget, ERROR_UNSUPPORTED,
                "the pattern `%.*s` has %s at byte %zu, which cannot be enforced",
                (int)MIN(reader->length, MOST_QUOTED_BYTES), reader->pattern, feature, reader->at);
    return TERM_NOTHING;
}

static uint32_t read_character(struct regex_reader *reader)
{
    if (reader->at == reader->length)
        return regex_invalid(reader, "an early end");
    struct utf8_character character =
        utf8_decode(reader->pattern + reader->at, reader->length - reader->at);
    reader->at += character.length;
    return character.status == UTF8_OK ? character.code_point
                                       : regex_invalid(reader, "text that is not UTF-8");
}

/* Adds the ranges whose ends are the pairs of characters in `ends`. */
static uint32_t with_ranges(struct regex_reader *reader, uint32_t set, const char *ends)
{
    struct charsets *charsets = &reader->terms->charsets;
    struct regex_reader pairs = {.terms = reader->terms, .pattern = ends, .length = strlen(ends)};
    while (pairs.at < pairs.length) {
        uint32_t first = read_character(&pairs);
        set = charset_union(charsets, set, charset_range(charsets, first, read_character(&pairs)));
    }
    return set;
}

/* \d, \w or \s: what JavaScript and Python both take for it, or if `generous`, what either may. */
static uint32_t shorthand_set(struct regex_reader *reader, int letter, bool generous)
{
    struct charsets *charsets = &reader->terms->charsets;
    if (letter == 'd')
        return generous ? charset_of_categories(charsets, CATEGORIES(ND, ND))
                        : with_ranges(reader, NO_CHARACTERS, "09");
    if (letter == 'w')
        return generous ? charset_of_categories(charsets, CATEGORIES(LU, NO) | CATEGORIES(PC, PC))
                        : with_ranges(reader, NO_CHARACTERS, "09AZ__az");
    uint32_t spaces = with_ranges(reader, NO_CHARACTERS,
                                  "\t\r  \u00A0\u00A0\u1680\u1680\u2000\u200A\u2028\u2029"
                                  "\u202F\u202F\u205F\u205F\u3000\u3000");
    return generous ? with_ranges(reader, spaces, "\x1C\x1F\xC2\x85\xC2\x85\uFEFF\uFEFF") : spaces;
}

/* Reads {L} or {Lu}, and so on. */
static uint32_t read_property(struct regex_reader *reader)
{
    /* Two letters for each category, in utf8proc's order. */
    static const char names[] = "CnLuLlLtLmLoMnMcMeNdNlNoPcPdPsPePiPfPoSmScSkSoZsZlZpCcCfCsCo";
    if (!regex_take(reader, "{"))
        return regex_invalid(reader, "a \\p without braces");
    uint32_t major = read_character(reader);
    bool any_minor = regex_take(reader, "}");
    uint32_t minor = any_minor ? 0 : read_character(reader);
    uint32_t categories = 0;
    for (size_t i = 0; names[2 * i]; i++)
        if ((uint8_t)names[2 * i] == major && (any_minor || (uint8_t)names[2 * i + 1] == minor))
            categories |= 1U << i;
    if (categories == 0 || (!any_minor && !regex_take(reader, "}")))
        return regex_unsupported(reader, "a property that is not a general category such as Lu");
    return charset_of_categories(&reader->terms->charsets, categories);
}

static uint32_t complement(struct regex_reader *reader, uint32_t set)
{
    return charset_difference(&reader->terms->charsets, ALL_CHARACTERS, set);
}

static uint32_t read_hex(struct regex_reader *reader, size_t least_digits, size_t most_digits)
{
    uint32_t value = 0;
    size_t digits = 0;
    for (; digits < most_digits && reader->at < reader->length; digits++, reader->at++) {
        int digit = tolower((uint8_t)reader->pattern[reader->at]);
        if (!isxdigit(digit))
            break;
        value = value * 16 + (uint32_t)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    if (digits < least_digits || value > LAST_CHARACTER)
        return regex_invalid(reader, "a bad hexadecimal escape");
    return value;
}

static uint32_t read_unicode_escape(struct regex_reader *reader)
{
    if (regex_take(reader, "{")) {
        uint32_t value = read_hex(reader, 1, 6);
        return regex_take(reader, "}") ? value : regex_invalid(reader, "an unclosed \\u{");
    }
    uint32_t high = read_hex(reader, 4, 4);
    size_t after_high = reader->at;
    if (high >= FIRST_SURROGATE && high < FIRST_LOW_SURROGATE && regex_take(reader, "\\u")) {
        uint32_t low = read_hex(reader, 4, 4);
        if (low >= FIRST_LOW_SURROGATE && low < AFTER_SURROGATES)
            return FIRST_PAIRED + ((high - FIRST_SURROGATE) << 10) + (low - FIRST_LOW_SURROGATE);
        reader->at = after_high;
    }
    return high;
}

static uint32_t read_escaped_character(struct regex_reader *reader, uint32_t letter)
{
    static const char letters[] = "bfnrtv";
    static const char meanings[] = "\b\f\n\r\t\v";
    if (letter >= 0x80 || !isalnum((int)letter))
        return letter;
    const char *named = strchr(letters, (int)letter);
    if (named)
        return (uint8_t)meanings[named - letters];
    bool digit_follows =
        reader->at < reader->length && isdigit((uint8_t)reader->pattern[reader->at]);
    if (letter == '0' && !digit_follows)
        return 0;
    if (letter == 'x')
        return read_hex(reader, 2, 2);
    if (letter == 'U')
        return read_hex(reader, 8, 8);
    if (letter == 'u')
        return read_unicode_escape(reader);
    if (isdigit((int)letter) || letter == 'k')
        return regex_unsupported(reader, "a back-reference or an octal escape");
    return regex_invalid(reader, "an unknown escape");
}

/* Gives the set of a character or an escape. `character` becomes NO_ID if it is a class. */
static uint32_t read_member(struct regex_reader *reader, uint32_t *character)
{
    *character = read_character(reader);
    if (*character != '\\')
        return charset_only(&reader->terms->charsets, *character);
    uint32_t letter = read_character(reader);
    *character = NO_ID;
    if (letter == 'd' || letter == 'w' || letter == 's')
        return shorthand_set(reader, (int)letter, reader->generous);
    if (letter == 'D' || letter == 'W' || letter == 'S')
        return complement(reader, shorthand_set(reader, tolower((int)letter), !reader->generous));
    if (letter == 'p')
        return read_property(reader);
    if (letter == 'P')
        return complement(reader, read_property(reader));
    *character = read_escaped_character(reader, letter);
    return charset_only(&reader->terms->charsets, *character);
}

static bool is_next(const struct regex_reader *reader, const char *text)
{
    struct regex_reader ahead = *reader;
    return regex_take(&ahead, text);
}

/* A `]` that opens a class ends it in JavaScript, as in [^], but is a member in Python, as in
 * [^]]. It is a member if ending there would leave a later `]` with nothing to close. */
static bool opens_with_bracket_member(const struct regex_reader *reader)
{
    if (!is_next(reader, "]"))
        return false;
    for (size_t at = reader->at + 1; at < reader->length; at++) {
        char byte = reader->pattern[at];
        if (byte == '[' || byte == ']')
            return byte == ']';
        if (byte == '\\')
            at++;
    }
    return false;
}

static uint32_t read_members(struct regex_reader *reader)
{
    struct charsets *charsets = &reader->terms->charsets;
    uint32_t set = NO_CHARACTERS;
    bool may_end = !opens_with_bracket_member(reader);
    while (!reader->terms->budget->failed && !(may_end && regex_take(reader, "]"))) {
        may_end = true;
        if (is_next(reader, "[:"))
            return regex_unsupported(reader, "a POSIX class");
        uint32_t first;
        uint32_t members = read_member(reader, &first);
        if (first != NO_ID && !is_next(reader, "-]") && regex_take(reader, "-")) {
            uint32_t last;
            read_member(reader, &last);
            if (last == NO_ID || last < first)
                return regex_invalid(reader, "a bad range");
            members = charset_range(charsets, first, last);
        }
        set = charset_union(charsets, set, members);
    }
    return set;
}

uint32_t regex_read_set(struct regex_reader *reader)
{
    if (regex_take(reader, "[^")) {
        reader->generous = !reader->generous;
        uint32_t excluded = read_members(reader);
        reader->generous = !reader->generous;
        return complement(reader, excluded);
    }
    if (regex_take(reader, "["))
        return read_members(reader);
    if (regex_take(reader, ".")) {
        const char *line_ends = reader->generous ? "\n\n" : "\n\n\r\r\u2028\u2029";
        return complement(reader, with_ranges(reader, NO_CHARACTERS, line_ends));
    }
    uint32_t character;
    return read_member(reader, &character);
}

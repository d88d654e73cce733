/* The lexer's quoted strings and numbers, which are written as in Python. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/ascii.h"
#include "runtime/text/template/jinja/syntax/lexer.h"

enum {
    MAX_NUMBER_LENGTH = 64
};

static const char digit_names[] = "0123456789abcdef";

/* -1 if there is no digit of that base. */
static int digit_at(struct text text, size_t offset, int base)
{
    if (offset >= text.length)
        return -1;
    const char *name = memchr(digit_names, tolower((uint8_t)text.bytes[offset]), (size_t)base);
    return name ? (int)(name - digit_names) : -1;
}

static void append_numbered(struct workspace *space, struct text *out, struct text *rest, int base,
                            size_t least_digits, size_t most_digits)
{
    uint32_t code_point = 0;
    size_t count = 0;
    for (; count < most_digits && digit_at(*rest, count, base) >= 0; count++)
        code_point = code_point * (uint32_t)base + (uint32_t)digit_at(*rest, count, base);
    *rest = text_from(*rest, count);

    if (count < least_digits || code_point > 0x10FFFF ||
        (code_point >= 0xD800 && code_point <= 0xDFFF)) {
        workspace_fail(space, "an escape in a string names no character");
        return;
    }
    char bytes[4];
    text_append_derived(space, out, bytes, utf8_encode(code_point, bytes), TEXT(""));
}

static size_t hexadecimal_digits_after(char letter)
{
    switch (letter) {
    case 'x':
        return 2;
    case 'u':
        return 4;
    case 'U':
        return 8;
    default:
        return 0;
    }
}

/* `rest` follows a backslash. */
static void append_escaped(struct workspace *space, struct text *out, struct text *rest)
{
    static const char letters[] = "\\'\"abfnrtv";
    static const char meanings[] = "\\'\"\a\b\f\n\r\t\v";
    if (digit_at(*rest, 0, 8) >= 0) {
        append_numbered(space, out, rest, 8, 1, 3);
        return;
    }
    struct character next;
    if (!text_take_first(space, rest, &next))
        return;

    char letter = next.text.bytes[0];
    const char *simple = letter ? strchr(letters, letter) : NULL;
    size_t digits = hexadecimal_digits_after(letter);
    if (simple) {
        text_append_derived(space, out, &meanings[simple - letters], 1, next.text);
    } else if (digits > 0) {
        append_numbered(space, out, rest, 16, digits, digits);
    } else if (letter == 'N') {
        workspace_lack(space, "the escape \\N");
    } else if (letter != '\n') {
        text_append(space, out, TEXT("\\"));
        text_append(space, out, next.text);
    }
}

struct value jinja_lex_string(struct workspace *space, struct text *rest)
{
    struct text quote = text_slice(*rest, 0, 1);
    *rest = text_from(*rest, 1);
    struct text string = TEXT("");
    for (struct character next; text_take_first(space, rest, &next);) {
        if (text_equal(next.text, quote))
            return value_string(string);
        if (next.code_point == '\\')
            append_escaped(space, &string, rest);
        else
            text_append(space, &string, next.text);
    }
    workspace_fail(space, "a string is not closed");
    return value_none();
}

static bool has_byte(struct text text, size_t offset, const char *choices)
{
    return offset < text.length && byte_is_one_of(text.bytes[offset], choices);
}

static size_t skip_digits(struct text text, size_t offset, int base)
{
    while (digit_at(text, offset + has_byte(text, offset, "_"), base) >= 0)
        offset++;
    return offset;
}

static size_t skip_fraction_and_exponent(struct text text, size_t offset)
{
    if (has_byte(text, offset, ".") && digit_at(text, offset + 1, 10) >= 0)
        offset = skip_digits(text, offset + 1, 10);
    size_t exponent = offset + 1 + has_byte(text, offset + 1, "+-");
    if (has_byte(text, offset, "eE") && digit_at(text, exponent, 10) >= 0)
        offset = skip_digits(text, exponent, 10);
    return offset;
}

static int base_of(struct text text)
{
    if (!has_byte(text, 0, "0"))
        return 10;
    if (has_byte(text, 1, "xX"))
        return 16;
    if (has_byte(text, 1, "oO"))
        return 8;
    return has_byte(text, 1, "bB") ? 2 : 10;
}

struct value jinja_lex_number(struct workspace *space, struct text *rest, bool whole_only)
{
    int base = base_of(*rest);
    size_t start = base == 10 ? 0 : 2;
    size_t whole_end = skip_digits(*rest, start, base);
    size_t end =
        base != 10 || whole_only ? whole_end : skip_fraction_and_exponent(*rest, whole_end);

    char digits[MAX_NUMBER_LENGTH + 1] = {0};
    size_t count = 0;
    for (size_t i = start; i < end && count < MAX_NUMBER_LENGTH; i++) {
        if (rest->bytes[i] != '_')
            digits[count++] = rest->bytes[i];
    }
    *rest = text_from(*rest, end);

    errno = 0;
    struct value number = end > whole_end ? value_real(strtod(digits, NULL))
                                          : value_integer(strtoll(digits, NULL, base));
    if (count == MAX_NUMBER_LENGTH || (number.kind == VALUE_INTEGER && errno == ERANGE))
        workspace_lack(space, "a number beyond 64 bits");
    return number;
}

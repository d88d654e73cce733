#include "runtime/text/reply/reading/json_scanner.h"

#include <ctype.h>

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "base/json.h"

/* read_next relies on the order of the groups: between values, in text, in a number. */
enum state {
    BEFORE_VALUE,
    BEFORE_FIRST_VALUE,
    BEFORE_KEY,
    BEFORE_FIRST_KEY,
    BEFORE_COLON,
    AFTER_VALUE,

    IN_STRING,
    IN_RAW_STRING,
    IN_BARE_KEY,
    IN_ESCAPE,
    IN_CODE_POINT,
    IN_WORD,

    AFTER_MINUS,
    AFTER_ZERO,
    IN_INTEGER,
    AFTER_POINT,
    IN_FRACTION,
    AFTER_E,
    AFTER_EXPONENT_SIGN,
    IN_EXPONENT,

    BROKEN,
};

static void append_escaped_byte(struct buffer *out, char byte)
{
    if ((uint8_t)byte >= ' ' && byte != '"' && byte != '\\')
        buffer_append_byte(out, byte);
    else
        json_write_escaped(out, &byte, 1);
}

static enum state copy(struct buffer *out, char byte, enum state next)
{
    if (next != BROKEN)
        buffer_append_byte(out, byte);
    return next;
}

static enum state open_container(struct json_scanner *scanner, char closer)
{
    if (scanner->depth == JSON_SCANNER_MAX_DEPTH)
        return BROKEN;
    scanner->closers[scanner->depth++] = closer;
    return closer == '}' ? BEFORE_FIRST_KEY : BEFORE_FIRST_VALUE;
}

static enum state within_word(struct json_scanner *scanner, char byte, struct buffer *out)
{
    if (byte != *scanner->word_rest++)
        return BROKEN;
    return copy(out, *scanner->word_mended++, *scanner->word_rest ? IN_WORD : AFTER_VALUE);
}

static enum state begin_word(struct json_scanner *scanner, char byte, struct buffer *out)
{
    static const char *const words[][2] = {{"true", "True"}, {"false", "False"}, {"null", "None"}};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (byte == words[i][0][0] || byte == words[i][1][0]) {
            scanner->word_rest = words[i][byte == words[i][1][0]];
            scanner->word_mended = words[i][0];
            return within_word(scanner, byte, out);
        }
    }
    return BROKEN;
}

static enum state begin_digits(char byte)
{
    return byte == '0' ? AFTER_ZERO : IN_INTEGER;
}

static enum state within_bare_key(char byte, struct buffer *out)
{
    if (byte == ':') {
        buffer_append_string(out, "\":");
        return BEFORE_VALUE;
    }
    if (byte_is_one_of(byte, "{}[]<,\n"))
        return BROKEN;
    append_escaped_byte(out, byte);
    return IN_BARE_KEY;
}

static bool wants_key(enum state state)
{
    return state == BEFORE_KEY || state == BEFORE_FIRST_KEY;
}

static enum state begin_item(struct json_scanner *scanner, char byte, struct buffer *out)
{
    scanner->in_key = wants_key(scanner->state);
    scanner->holds_comma = false;
    scanner->quote = byte;
    if (byte == '"' || byte == '\'')
        return copy(out, '"', IN_STRING);
    if (scanner->in_key && !scanner->raw_quote)
        return BROKEN;
    if (scanner->in_key) {
        buffer_append_byte(out, '"');
        return within_bare_key(byte, out);
    }
    if (byte == '{' || byte == '[')
        return copy(out, byte, open_container(scanner, byte == '{' ? '}' : ']'));
    if (byte == '-' || isdigit((uint8_t)byte))
        return copy(out, byte, byte == '-' ? AFTER_MINUS : begin_digits(byte));
    return begin_word(scanner, byte, out);
}

static enum state close_container(struct json_scanner *scanner, char byte, struct buffer *out)
{
    if (scanner->holds_comma && !out->failed)
        out->data[scanner->comma_at] = ' ';
    scanner->holds_comma = false;
    scanner->depth--;
    return copy(out, byte, AFTER_VALUE);
}

static enum state between_values(struct json_scanner *scanner, char byte, struct buffer *out)
{
    enum state state = scanner->state;
    if (byte_is_one_of(byte, REPLY_SPACE))
        return copy(out, byte, state);
    char closer = scanner->depth > 0 ? scanner->closers[scanner->depth - 1] : '\0';
    bool may_close = state == AFTER_VALUE || state == BEFORE_FIRST_VALUE ||
                     state == BEFORE_FIRST_KEY || scanner->holds_comma;
    if (closer && byte == closer && may_close)
        return close_container(scanner, byte, out);
    if (state == BEFORE_COLON)
        return copy(out, byte, byte == ':' ? BEFORE_VALUE : BROKEN);
    if (state != AFTER_VALUE)
        return begin_item(scanner, byte, out);
    if (byte != ',')
        return BROKEN;
    scanner->holds_comma = true;
    scanner->comma_at = out->length;
    return copy(out, byte, closer == '}' ? BEFORE_KEY : BEFORE_VALUE);
}

static enum state close_string(const struct json_scanner *scanner, struct buffer *out)
{
    return copy(out, '"', scanner->in_key ? BEFORE_COLON : AFTER_VALUE);
}

static enum state within_escape(struct json_scanner *scanner, char byte, struct buffer *out)
{
    if (byte != '\'')
        buffer_append_byte(out, '\\');
    scanner->digits_left = 4;
    if (byte == 'u')
        return copy(out, byte, IN_CODE_POINT);
    return copy(out, byte, byte_is_one_of(byte, "\"'\\/bfnrt") ? IN_STRING : BROKEN);
}

static enum state within_text(struct json_scanner *scanner, char byte, struct buffer *out)
{
    switch (scanner->state) {
    case IN_BARE_KEY:
        return within_bare_key(byte, out);
    case IN_ESCAPE:
        return within_escape(scanner, byte, out);
    case IN_CODE_POINT:
        if (!isxdigit((uint8_t)byte))
            return BROKEN;
        return copy(out, byte, --scanner->digits_left > 0 ? IN_CODE_POINT : IN_STRING);
    case IN_WORD:
        return within_word(scanner, byte, out);
    case IN_STRING:
        if (byte == scanner->quote)
            return close_string(scanner, out);
        if (byte == '\\')
            return IN_ESCAPE;
        break;
    default:
        break;
    }
    append_escaped_byte(out, byte);
    return scanner->state;
}

/* AFTER_VALUE means that the number ended before this byte. */
static enum state within_number(enum state state, char byte)
{
    bool is_digit = isdigit((uint8_t)byte);
    switch (state) {
    case AFTER_MINUS:
        return is_digit ? begin_digits(byte) : BROKEN;
    case AFTER_POINT:
        return is_digit ? IN_FRACTION : BROKEN;
    case AFTER_E:
    case AFTER_EXPONENT_SIGN:
        if (state == AFTER_E && byte_is_one_of(byte, "+-"))
            return AFTER_EXPONENT_SIGN;
        return is_digit ? IN_EXPONENT : BROKEN;
    default:
        break;
    }
    if (is_digit && state != AFTER_ZERO)
        return state;
    if (byte == '.' && (state == AFTER_ZERO || state == IN_INTEGER))
        return AFTER_POINT;
    if (byte_is_one_of(byte, "eE") && state != IN_EXPONENT)
        return AFTER_E;
    return AFTER_VALUE;
}

static enum scan_status match_raw_quote(const struct json_scanner *scanner, struct span text)
{
    bool may_stand = scanner->state <= BEFORE_FIRST_KEY || scanner->state == IN_RAW_STRING;
    if (!scanner->raw_quote || !may_stand)
        return SCAN_BROKEN;
    return match_marker(text, scanner->raw_quote, false);
}

static enum state cross_raw_quote(struct json_scanner *scanner, struct buffer *out)
{
    if (scanner->state == IN_RAW_STRING)
        return close_string(scanner, out);
    begin_item(scanner, '"', out);
    return IN_RAW_STRING;
}

static enum state read_next(struct json_scanner *scanner, char byte, size_t *at, struct buffer *out)
{
    enum state next;
    if (scanner->state <= AFTER_VALUE)
        next = between_values(scanner, byte, out);
    else if (scanner->state <= IN_WORD)
        next = within_text(scanner, byte, out);
    else if ((next = within_number(scanner->state, byte)) == AFTER_VALUE)
        return next;
    else
        copy(out, byte, next);
    *at += next != BROKEN;
    return next;
}

enum scan_status json_scanner_read(struct json_scanner *scanner, struct span text, size_t *at,
                                   struct buffer *out)
{
    while (scanner->state != AFTER_VALUE || scanner->depth > 0) {
        if (scanner->state == BROKEN)
            return SCAN_BROKEN;
        enum scan_status quote = match_raw_quote(scanner, span_from(text, *at));
        if (*at == text.length || quote == SCAN_INCOMPLETE)
            return SCAN_INCOMPLETE;
        if (quote == SCAN_COMPLETE) {
            *at += strlen(scanner->raw_quote);
            scanner->state = (uint8_t)cross_raw_quote(scanner, out);
        } else {
            scanner->state = (uint8_t)read_next(scanner, text.bytes[*at], at, out);
        }
    }
    return SCAN_COMPLETE;
}

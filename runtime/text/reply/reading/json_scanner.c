#include "runtime/text/reply/reading/json_scanner.h"

#include <ctype.h>

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "runtime/text/reply/markers.h"

/* json_scanner_push relies on the order of the groups: between values, in text, in a number. */
enum state {
    BEFORE_VALUE,
    BEFORE_FIRST_VALUE,
    BEFORE_KEY,
    BEFORE_FIRST_KEY,
    BEFORE_COLON,
    AFTER_VALUE,

    IN_STRING,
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

static enum state open_container(struct json_scanner *scanner, char closer)
{
    if (scanner->depth == JSON_SCANNER_MAX_DEPTH)
        return BROKEN;
    scanner->closers[scanner->depth++] = closer;
    return closer == '}' ? BEFORE_FIRST_KEY : BEFORE_FIRST_VALUE;
}

static enum state begin_word(struct json_scanner *scanner, char byte)
{
    static const char *const words[] = {"true", "false", "null"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (byte == words[i][0]) {
            scanner->word_rest = words[i] + 1;
            return IN_WORD;
        }
    }
    return BROKEN;
}

static enum state begin_value(struct json_scanner *scanner, char byte)
{
    scanner->in_key = false;
    if (byte == '{' || byte == '[')
        return open_container(scanner, byte == '{' ? '}' : ']');
    if (byte == '"')
        return IN_STRING;
    if (byte == '-')
        return AFTER_MINUS;
    if (isdigit((uint8_t)byte))
        return byte == '0' ? AFTER_ZERO : IN_INTEGER;
    return begin_word(scanner, byte);
}

static enum state between_values(struct json_scanner *scanner, enum state state, char byte)
{
    if (byte_is_one_of(byte, REPLY_SPACE))
        return state;
    char closer = scanner->depth > 0 ? scanner->closers[scanner->depth - 1] : '\0';
    bool may_close =
        state == AFTER_VALUE || state == BEFORE_FIRST_VALUE || state == BEFORE_FIRST_KEY;
    if (closer && byte == closer && may_close) {
        scanner->depth--;
        return AFTER_VALUE;
    }
    switch (state) {
    case BEFORE_KEY:
    case BEFORE_FIRST_KEY:
        scanner->in_key = true;
        return byte == '"' ? IN_STRING : BROKEN;
    case BEFORE_COLON:
        return byte == ':' ? BEFORE_VALUE : BROKEN;
    case AFTER_VALUE:
        if (!closer || byte != ',')
            return BROKEN;
        return closer == '}' ? BEFORE_KEY : BEFORE_VALUE;
    default:
        return begin_value(scanner, byte);
    }
}

static enum state within_text(struct json_scanner *scanner, enum state state, char byte)
{
    switch (state) {
    case IN_STRING:
        if (byte == '"')
            return scanner->in_key ? BEFORE_COLON : AFTER_VALUE;
        if (byte == '\\')
            return IN_ESCAPE;
        return (uint8_t)byte >= ' ' ? IN_STRING : BROKEN;
    case IN_ESCAPE:
        scanner->digits_left = 4;
        if (byte == 'u')
            return IN_CODE_POINT;
        return byte_is_one_of(byte, "\"\\/bfnrt") ? IN_STRING : BROKEN;
    case IN_CODE_POINT:
        if (!isxdigit((uint8_t)byte))
            return BROKEN;
        return --scanner->digits_left > 0 ? IN_CODE_POINT : IN_STRING;
    default:
        if (byte != *scanner->word_rest++)
            return BROKEN;
        return *scanner->word_rest ? IN_WORD : AFTER_VALUE;
    }
}

static enum state within_number(struct json_scanner *scanner, enum state state, char byte)
{
    bool is_digit = isdigit((uint8_t)byte);
    switch (state) {
    case AFTER_MINUS:
        return is_digit ? begin_value(scanner, byte) : BROKEN;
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
    return between_values(scanner, AFTER_VALUE, byte);
}

enum scan_status json_scanner_push(struct json_scanner *scanner, char byte)
{
    enum state state = scanner->state;
    if (state <= AFTER_VALUE)
        state = between_values(scanner, state, byte);
    else if (state <= IN_WORD)
        state = within_text(scanner, state, byte);
    else if (state != BROKEN)
        state = within_number(scanner, state, byte);
    scanner->state = (uint8_t)state;

    if (state == BROKEN)
        return SCAN_BROKEN;
    return state == AFTER_VALUE && scanner->depth == 0 ? SCAN_COMPLETE : SCAN_INCOMPLETE;
}

bool json_take_item(struct span *rest, struct span *item)
{
    const char *end = rest->bytes + rest->length;
    const char *start = rest->bytes;
    while (start < end && byte_is_one_of(*start, REPLY_SPACE ",:"))
        start++;
    if (start == end || byte_is_one_of(*start, "]}"))
        return false;

    struct json_scanner scanner = {0};
    enum scan_status status = SCAN_INCOMPLETE;
    const char *at = start;
    while (at < end && status == SCAN_INCOMPLETE)
        status = json_scanner_push(&scanner, *at++);
    if (status == SCAN_BROKEN)
        at--; /* A number shows its end only by the byte after it. */
    *item = (struct span){start, (size_t)(at - start)};
    *rest = (struct span){at, (size_t)(end - at)};
    return at > start;
}

#include "base/json_mend.h"

#include <ctype.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/ascii.h"

/* The digits that follow \ud in each. */
#define HIGH_SURROGATE "89ab"
#define LOW_SURROGATE "cdef"

enum {
    ESCAPE_LENGTH = sizeof "\\uXXXX" - 1,
};

static bool starts_with(const char *text, size_t length, const char *prefix)
{
    return length >= strlen(prefix) && memcmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_surrogate_escape(const char *text, size_t length, const char *second_digits)
{
    return length >= ESCAPE_LENGTH && starts_with(text, length, "\\u") &&
           tolower((uint8_t)text[2]) == 'd' && isxdigit((uint8_t)text[3]) &&
           strchr(second_digits, tolower((uint8_t)text[3])) && isxdigit((uint8_t)text[4]) &&
           isxdigit((uint8_t)text[5]);
}

/* Each mend_ function copies one piece of the text and returns the length that it read. */
static size_t mend_string(const char *text, size_t length, struct buffer *out)
{
    buffer_append_byte(out, '"');
    size_t at = 1;
    while (at < length && text[at] != '"') {
        size_t piece = text[at] == '\\' && at + 1 < length ? 2 : 1;
        if (is_surrogate_escape(text + at, length - at, HIGH_SURROGATE) &&
            is_surrogate_escape(text + at + ESCAPE_LENGTH, length - at - ESCAPE_LENGTH,
                                LOW_SURROGATE)) {
            piece = (size_t)2 * ESCAPE_LENGTH;
        } else if (is_surrogate_escape(text + at, length - at, HIGH_SURROGATE LOW_SURROGATE)) {
            buffer_append_string(out, "\\ufffd");
            at += ESCAPE_LENGTH;
            continue;
        }
        buffer_append(out, text + at, piece);
        at += piece;
    }
    if (at == length)
        return at;
    buffer_append_byte(out, '"');
    return at + 1;
}

static size_t mend_number(const char *text, size_t length, struct buffer *out)
{
    size_t start = out->length;
    size_t end = 0;
    while (end < length && byte_is_one_of(text[end], "0123456789+-.eE"))
        end++;
    buffer_append(out, text, end);
    if (out->failed)
        return end;

    char *rest;
    errno = 0;
    (void)strtoll(out->data + start, &rest, 10);
    if (errno == ERANGE && *rest == '\0')
        buffer_append_string(out, ".0");
    return end;
}

static size_t mend_piece(const char *text, size_t length, struct buffer *out)
{
    if (text[0] == '"')
        return mend_string(text, length, out);
    if (text[0] == '-' || isdigit((uint8_t)text[0]))
        return mend_number(text, length, out);
    if (starts_with(text, length, "Infinity")) {
        buffer_append_string(out, "1.7976931348623157e308");
        return strlen("Infinity");
    }
    if (starts_with(text, length, "NaN")) {
        buffer_append_string(out, JSON_NAN_STAND_IN);
        return strlen("NaN");
    }
    buffer_append_byte(out, text[0]);
    return 1;
}

void json_mend(struct buffer *out, const char *text, size_t length)
{
    for (size_t at = 0; at < length;)
        at += mend_piece(text + at, length - at, out);
}

/* UTF-8 as Unicode defines it: no overlong forms, no surrogates, nothing above U+10FFFF. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UTF8_BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define UTF8_REPLACEMENT "\xEF\xBF\xBD"

enum utf8_status {
    UTF8_OK,
    UTF8_INCOMPLETE, /* More bytes could still make it a character. */
    UTF8_INVALID,
};

struct utf8_character {
    enum utf8_status status;
    uint32_t code_point; /* U+FFFD unless the status is UTF8_OK. */
    uint32_t length;     /* At least 1. For a broken one, the bytes that one U+FFFD stands for. */
};

struct utf8_character utf8_decode_beyond_ascii(const char *text, size_t length);

/* Reads the first character. `length` must not be 0. Inline, since loops over a prompt call it. */
static inline struct utf8_character utf8_decode(const char *text, size_t length)
{
    if ((uint8_t)text[0] < 0x80)
        return (struct utf8_character){.code_point = (uint8_t)text[0], .length = 1};
    return utf8_decode_beyond_ascii(text, length);
}

/* Returns the number of bytes written. */
size_t utf8_encode(uint32_t code_point, char bytes[4]);
/* The length of the longest prefix that consists of whole characters. */
size_t utf8_valid_length(const char *text, size_t length);
bool utf8_is_valid(const char *text, size_t length);
/* Whether a terminal would act on it, not show it: C0, DEL, C1 and the controls of direction. */
bool utf8_is_control(uint32_t code_point);
/* The length of the byte order mark that opens the text, or 0. */
size_t utf8_mark_length(const char *text, size_t length);
/* Counts the code points that begin in the text, which may start or end inside one. */
size_t utf8_count(const char *text, size_t length);

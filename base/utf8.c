#include "base/utf8.h"

#include <string.h>

static struct utf8_character broken(enum utf8_status status, uint32_t length)
{
    return (struct utf8_character){.status = status, .code_point = 0xFFFD, .length = length};
}

struct utf8_character utf8_decode(const char *text, size_t length)
{
    const uint8_t *bytes = (const uint8_t *)text;
    uint8_t lead = bytes[0];
    if (lead < 0x80)
        return (struct utf8_character){.code_point = lead, .length = 1};
    if (lead < 0xC2 || lead > 0xF4)
        return broken(UTF8_INVALID, 1);

    uint32_t needed = 2 + (lead >= 0xE0) + (lead >= 0xF0);
    /* The second byte's range rules out overlong forms, surrogates and values too large. */
    uint8_t lowest = 0x80;
    uint8_t highest = 0xBF;
    if (lead == 0xE0)
        lowest = 0xA0;
    else if (lead == 0xF0)
        lowest = 0x90;
    else if (lead == 0xED)
        highest = 0x9F;
    else if (lead == 0xF4)
        highest = 0x8F;

    uint32_t code_point = lead & (0x7FU >> needed);
    for (uint32_t i = 1; i < needed; i++) {
        if (i == length)
            return broken(UTF8_INCOMPLETE, i);
        if (bytes[i] < lowest || bytes[i] > highest)
            return broken(UTF8_INVALID, i);
        code_point = code_point << 6 | (bytes[i] & 0x3FU);
        lowest = 0x80;
        highest = 0xBF;
    }
    return (struct utf8_character){.code_point = code_point, .length = needed};
}

size_t utf8_encode(uint32_t code_point, char bytes[4])
{
    static const uint8_t lead_marks[] = {0, 0x00, 0xC0, 0xE0, 0xF0};
    size_t length = 1 + (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    for (size_t i = length - 1; i > 0; i--) {
        bytes[i] = (char)(0x80 | (code_point & 0x3F));
        code_point >>= 6;
    }
    bytes[0] = (char)(lead_marks[length] | code_point);
    return length;
}

size_t utf8_valid_length(const char *text, size_t length)
{
    size_t at = 0;
    while (at < length) {
        struct utf8_character character = utf8_decode(text + at, length - at);
        if (character.status != UTF8_OK)
            break;
        at += character.length;
    }
    return at;
}

bool utf8_is_valid(const char *text, size_t length)
{
    return utf8_valid_length(text, length) == length;
}

size_t utf8_mark_length(const char *text, size_t length)
{
    size_t mark_length = strlen(UTF8_BYTE_ORDER_MARK);
    bool is_marked = length >= mark_length && memcmp(text, UTF8_BYTE_ORDER_MARK, mark_length) == 0;
    return is_marked ? mark_length : 0;
}

size_t utf8_count(const char *text, size_t length)
{
    size_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += ((uint8_t)text[i] & 0xC0) != 0x80;
    return count;
}

bool utf8_is_control(uint32_t code_point)
{
    return code_point < 0x20 || (code_point >= 0x7F && code_point <= 0x9F) ||
           (code_point >= 0x202A && code_point <= 0x202E) ||
           (code_point >= 0x2066 && code_point <= 0x2069);
}

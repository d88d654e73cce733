#include "base/utf8.h"

#include <string.h>
#include <utf8proc.h>

/* Whether two or three bytes are the start of a longer character. */
static bool could_be_completed(const char *text, uint32_t length)
{
    uint8_t padded[4] = {0x80, 0x80, 0x80, 0x80};
    memcpy(padded, text, length);
    int32_t code_point;
    return utf8proc_iterate(padded, sizeof padded, &code_point) > length;
}

/* utf8proc says neither how long a broken character is nor whether it is merely cut off. */
static struct utf8_character measure_broken(const char *text, size_t length)
{
    uint32_t begun = 1;
    while (begun < length && could_be_completed(text, begun + 1))
        begun++;
    bool has_lead = (uint8_t)text[0] >= 0xC2 && (uint8_t)text[0] <= 0xF4;
    enum utf8_status status = has_lead && begun == length ? UTF8_INCOMPLETE : UTF8_INVALID;
    return (struct utf8_character){.status = status, .code_point = 0xFFFD, .length = begun};
}

struct utf8_character utf8_decode_beyond_ascii(const char *text, size_t length)
{
    int32_t code_point;
    utf8proc_ssize_t read =
        utf8proc_iterate((const uint8_t *)text, (utf8proc_ssize_t)length, &code_point);
    if (read < 0)
        return measure_broken(text, length);
    return (struct utf8_character){.code_point = (uint32_t)code_point, .length = (uint32_t)read};
}

size_t utf8_encode(uint32_t code_point, char bytes[4])
{
    return (size_t)utf8proc_encode_char((int32_t)code_point, (uint8_t *)bytes);
}

size_t utf8_valid_length(const char *text, size_t length)
{
    size_t at = 0;
    while (at < length) {
        if ((uint8_t)text[at] < 0x80) {
            at++;
            continue;
        }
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

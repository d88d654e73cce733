#include "config/saved_text.h"

#include "base/utf8.h"

enum {
    NO_BREAK_SPACE = 0xA0,
    ZERO_WIDTH_SPACE = 0x200B,
    BYTE_ORDER_MARK = 0xFEFF,
    HIGH_SURROGATES = 0xD800,
    LOW_SURROGATES = 0xDC00,
    SURROGATE_BITS = 0x3FF,
};

enum encoding {
    UTF8,
    UTF16_LITTLE_ENDIAN,
    UTF16_BIG_ENDIAN,
};

/* Without a mark, UTF-16 shows in the zero half of its first character. */
static enum encoding detect_encoding(const uint8_t *bytes, size_t length)
{
    if (length < 2)
        return UTF8;
    if ((bytes[0] == 0xFF && bytes[1] == 0xFE) || bytes[1] == 0)
        return UTF16_LITTLE_ENDIAN;
    if ((bytes[0] == 0xFE && bytes[1] == 0xFF) || bytes[0] == 0)
        return UTF16_BIG_ENDIAN;
    return UTF8;
}

static uint32_t utf16_unit(const uint8_t *bytes, enum encoding encoding)
{
    return encoding == UTF16_BIG_ENDIAN ? bytes[0] << 8 | bytes[1] : bytes[1] << 8 | bytes[0];
}

static struct utf8_character utf16_decode(const uint8_t *bytes, size_t length,
                                          enum encoding encoding)
{
    const struct utf8_character broken = {.status = UTF8_INVALID};
    if (length < 2)
        return broken;
    uint32_t first = utf16_unit(bytes, encoding);
    if (first < HIGH_SURROGATES || first > (LOW_SURROGATES | SURROGATE_BITS))
        return (struct utf8_character){UTF8_OK, first, 2};

    uint32_t second = length >= 4 ? utf16_unit(bytes + 2, encoding) : 0;
    if (first >= LOW_SURROGATES || (second & ~SURROGATE_BITS) != LOW_SURROGATES)
        return broken;
    uint32_t offset = (first & SURROGATE_BITS) << 10 | (second & SURROGATE_BITS);
    return (struct utf8_character){UTF8_OK, 0x10000 + offset, 4};
}

bool saved_text_decode(const char *path, const char *bytes, size_t length, struct buffer *text,
                       struct error *err)
{
    enum encoding encoding = detect_encoding((const uint8_t *)bytes, length);
    uint32_t previous = 0;
    size_t line = 1;
    for (size_t at = 0; at < length;) {
        struct utf8_character character =
            encoding == UTF8 ? utf8_decode(bytes + at, length - at)
                             : utf16_decode((const uint8_t *)bytes + at, length - at, encoding);
        uint32_t point = character.code_point;
        if (character.status != UTF8_OK || point == 0)
            return error_set(err, ERROR_INVALID,
                             "%s:%zu: this is neither UTF-8 nor UTF-16; save the file as UTF-8",
                             path, line);
        at += character.length;

        if (point == '\r' || (point == '\n' && previous != '\r')) {
            buffer_append_byte(text, '\n');
            line++;
        } else if (point == NO_BREAK_SPACE) {
            buffer_append_byte(text, ' ');
        } else if (point != '\n' && point != BYTE_ORDER_MARK && point != ZERO_WIDTH_SPACE) {
            char encoded[4];
            buffer_append(text, encoded, utf8_encode(point, encoded));
        }
        previous = point;
    }
    return buffer_check(text, err);
}

#include "config/saved_text.h"

#include <iconv.h>
#include <string.h>

#include "base/utf8.h"

enum {
    NO_BREAK_SPACE = 0xA0,
    ZERO_WIDTH_SPACE = 0x200B,
    BYTE_ORDER_MARK = 0xFEFF,
};

/* iconv's name, or NULL. Without a mark, UTF-16 shows in the zero half of its first character. */
static const char *utf16_name(const char *bytes, size_t length)
{
    if (length < 2)
        return NULL;
    if (memcmp(bytes, "\xFF\xFE", 2) == 0 || bytes[1] == '\0')
        return "UTF-16LE";
    if (memcmp(bytes, "\xFE\xFF", 2) == 0 || bytes[0] == '\0')
        return "UTF-16BE";
    return NULL;
}

/* Ends the text with a NUL at the first fault, so that its line can be named. */
static bool convert(const char *path, const char *encoding, const char *bytes, size_t length,
                    struct buffer *text, struct error *err)
{
    size_t room = 2 * length;
    char *out = buffer_extend(text, room);
    if (!out)
        return error_out_of_memory(err);
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return error_set_errno(err, "%s: cannot convert from %s", path, encoding);
    if (iconv(converter, (char **)&bytes, &length, &out, &room) == (size_t)-1)
        *out++ = '\0';
    iconv_close(converter);
    buffer_truncate(text, (size_t)(out - text->data));
    return true;
}

static bool append_tidied(const char *path, const char *bytes, size_t length, struct buffer *text,
                          struct error *err)
{
    uint32_t previous = 0;
    size_t line = 1;
    for (size_t at = 0; at < length;) {
        struct utf8_character character = utf8_decode(bytes + at, length - at);
        uint32_t point = character.code_point;
        if (character.status != UTF8_OK || point == 0)
            return error_set(err, ERROR_INVALID,
                             "%s:%zu: this is neither UTF-8 nor UTF-16; save the file as UTF-8",
                             path, line);
        if (point == '\r' || (point == '\n' && previous != '\r')) {
            buffer_append_byte(text, '\n');
            line++;
        } else if (point == NO_BREAK_SPACE) {
            buffer_append_byte(text, ' ');
        } else if (point != '\n' && point != BYTE_ORDER_MARK && point != ZERO_WIDTH_SPACE) {
            buffer_append(text, bytes + at, character.length);
        }
        at += character.length;
        previous = point;
    }
    return buffer_check(text, err);
}

bool saved_text_decode(const char *path, const char *bytes, size_t length, struct buffer *text,
                       struct error *err)
{
    const char *encoding = utf16_name(bytes, length);
    if (!encoding)
        return append_tidied(path, bytes, length, text, err);
    SCOPED_BUFFER converted = {0};
    return convert(path, encoding, bytes, length, &converted, err) &&
           append_tidied(path, converted.data, converted.length, text, err);
}

#include "clients/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/utf8.h"

static bool is_control(uint32_t point)
{
    return (point < 0x20 && point != '\n' && point != '\t') || (point >= 0x7F && point <= 0x9F);
}

/* Embeddings, overrides and isolates would also reorder what follows the text. */
static bool sets_direction(uint32_t point)
{
    return (point >= 0x202A && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069);
}

void terminal_append_text(struct buffer *out, const char *text, size_t length)
{
    for (size_t at = 0; at < length;) {
        struct utf8_character character = utf8_decode(text + at, length - at);
        uint32_t point = character.code_point;
        if (character.status != UTF8_OK || (is_control(point) && point != '\r'))
            buffer_append_string(out, UTF8_REPLACEMENT);
        else if (point != '\r' && !sets_direction(point))
            buffer_append(out, text + at, character.length);
        at += character.length;
    }
}

bool terminal_takes_styles(int descriptor)
{
    const char *terminal = getenv("TERM");
    const char *refusal = getenv("NO_COLOR");
    return isatty(descriptor) && !(terminal && strcmp(terminal, "dumb") == 0) &&
           !(refusal && *refusal);
}

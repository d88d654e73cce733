#include "clients/terminal.h"

#include <string.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/utf8.h"

void terminal_append_text(struct buffer *out, const char *text, size_t length)
{
    for (size_t at = 0; at < length;) {
        struct utf8_character character = utf8_decode(text + at, length - at);
        uint32_t point = character.code_point;
        bool is_shown = !utf8_is_control(point) || point == '\n' || point == '\t';
        if (character.status == UTF8_OK && is_shown)
            buffer_append(out, text + at, character.length);
        else if (point != '\r')
            buffer_append_string(out, UTF8_REPLACEMENT);
        at += character.length;
    }
}

bool terminal_takes_styles(int descriptor)
{
    const char *terminal = environment_value("TERM");
    bool is_dumb = terminal && strcmp(terminal, "dumb") == 0;
    return isatty(descriptor) && !is_dumb && !environment_value("NO_COLOR");
}

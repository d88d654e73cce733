#include "base/log.h"

#include <stdint.h>
#include <stdio.h>

#include "base/buffer.h"

static enum log_level lowest_level = LOG_LEVEL_INFO;

void log_set_level(enum log_level lowest)
{
    lowest_level = lowest;
}

void log_write(enum log_level level, const char *format, ...)
{
    static const char *const labels[] = {"debug: ", "", "warning: ", "error: "};
    if (level < lowest_level)
        return;

    SCOPED_BUFFER message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);

    SCOPED_BUFFER line = {0};
    buffer_append_string(&line, labels[level]);
    for (size_t i = 0; i < message.length; i++) {
        uint8_t byte = (uint8_t)message.data[i];
        if (byte < 0x20 || byte == 0x7F)
            buffer_printf(&line, "\\x%02x", byte);
        else
            buffer_append_byte(&line, (char)byte);
    }
    buffer_append_byte(&line, '\n');
    (void)fputs(buffer_string(&line), stderr);
}

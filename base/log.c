#include "base/log.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/buffer.h"
#include "base/json.h"

static enum log_level lowest_level = LOG_LEVEL_INFO;
static bool as_json;

static const char *const level_names[] = {"debug", "info", "warning", "error"};

void log_set_level(enum log_level lowest)
{
    lowest_level = lowest;
}

void log_use_json(void)
{
    as_json = true;
}

static void write_value(struct buffer *line, const struct log_field *field)
{
    if (field->text)
        json_write_string(line, field->text, strlen(field->text));
    else
        buffer_printf(line, "%.12g", field->number);
}

static void write_text(struct buffer *line, enum log_level level, const char *message,
                       const struct log_field *fields, size_t field_count)
{
    if (level != LOG_LEVEL_INFO)
        buffer_printf(line, "%s: ", level_names[level]);
    for (const char *at = message; *at; at++) {
        uint8_t byte = (uint8_t)*at;
        if (byte < 0x20 || byte == 0x7F)
            buffer_printf(line, "\\x%02x", byte);
        else
            buffer_append_byte(line, *at);
    }
    for (size_t i = 0; i < field_count; i++) {
        buffer_printf(line, " %s=", fields[i].name);
        write_value(line, &fields[i]);
    }
}

static void write_json(struct buffer *line, enum log_level level, const char *message,
                       const struct log_field *fields, size_t field_count)
{
    struct timespec now;
    struct tm parts;
    char second[32];
    clock_gettime(CLOCK_REALTIME, &now);
    (void)strftime(second, sizeof second, "%FT%T", gmtime_r(&now.tv_sec, &parts));
    buffer_printf(line, "{\"time\":\"%s.%03ldZ\",\"level\":\"%s\",\"message\":", second,
                  now.tv_nsec / 1000000, level_names[level]);
    json_write_string(line, message, strlen(message));
    for (size_t i = 0; i < field_count; i++) {
        buffer_printf(line, ",\"%s\":", fields[i].name);
        write_value(line, &fields[i]);
    }
    buffer_append_byte(line, '}');
}

void log_write_fields(enum log_level level, const char *message, const struct log_field *fields,
                      size_t field_count)
{
    if (level < lowest_level)
        return;
    SCOPED_BUFFER line = {0};
    if (as_json)
        write_json(&line, level, message, fields, field_count);
    else
        write_text(&line, level, message, fields, field_count);
    buffer_append_byte(&line, '\n');
    if (!line.failed)
        (void)fputs(line.data, stderr);
}

void log_write(enum log_level level, const char *format, ...)
{
    if (level < lowest_level)
        return;
    SCOPED_BUFFER message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    log_write_fields(level, buffer_string(&message), NULL, 0);
}

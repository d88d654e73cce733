#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/utf8.h"

/* Messages quote users' bytes and may be cut short, yet must go into JSON. */
static void replace_broken_characters(char *message)
{
    size_t length = strlen(message);
    for (size_t at = utf8_valid_length(message, length); at < length;) {
        message[at] = '?';
        at += utf8_valid_length(message + at, length - at);
    }
}

__attribute__((format(printf, 4, 0))) static void compose(struct error *err, enum error_code code,
                                                          const char *cause, const char *format,
                                                          va_list arguments)
{
    struct error composed = {.code = code};
    (void)vsnprintf(composed.message, sizeof composed.message, format, arguments);
    if (cause) {
        size_t used = strlen(composed.message);
        (void)snprintf(composed.message + used, sizeof composed.message - used, ": %s", cause);
    }
    replace_broken_characters(composed.message);
    *err = composed;
}

void error_write(struct error *err, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(err, code, NULL, format, arguments);
    va_end(arguments);
}

void error_write_errno(struct error *err, const char *format, ...)
{
    int number = errno;
    char storage[128];
    const char *cause = strerror_r(number, storage, sizeof storage);

    va_list arguments;
    va_start(arguments, format);
    compose(err, number == ENOENT ? ERROR_NOT_FOUND : ERROR_SYSTEM, cause, format, arguments);
    va_end(arguments);
}

void error_write_prefix(struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(err, err->code, err->message, format, arguments);
    va_end(arguments);
}

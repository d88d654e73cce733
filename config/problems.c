#include "config/problems.h"

#include <stdarg.h>

#include "base/arithmetic.h"
#include "base/buffer.h"
#include "base/log.h"

void problems_add(struct problems *problems, const struct error *err)
{
    if (problems->count < MAX_LISTED_PROBLEMS)
        problems->listed[problems->count] = *err;
    problems->count++;
}

void problems_write(struct problems *problems, const char *format, ...)
{
    SCOPED_BUFFER message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);

    struct error err;
    if (buffer_check(&message, &err))
        error_write(&err, ERROR_INVALID, "%s", buffer_string(&message));
    problems_add(problems, &err);
}

void problems_log(const struct problems *problems)
{
    for (size_t i = 0; i < MIN(problems->count, MAX_LISTED_PROBLEMS); i++)
        log_error("%s", problems->listed[i].message);
    if (problems->count > MAX_LISTED_PROBLEMS)
        log_error("and %zu more", problems->count - MAX_LISTED_PROBLEMS);
}

#include "server/api/api_error.h"

#include "base/buffer.h"

/* The SDKs retry every 5xx, so whatever is the client's mistake must be a 4xx. */
static const unsigned statuses[] = {
    [ERROR_NONE] = 500,        [ERROR_INVALID] = 400,   [ERROR_CONTEXT_LENGTH] = 400,
    [ERROR_UNSUPPORTED] = 400, [ERROR_NOT_FOUND] = 404, [ERROR_UNAUTHORIZED] = 401,
    [ERROR_FORBIDDEN] = 403,   [ERROR_TOO_LARGE] = 413, [ERROR_UNAVAILABLE] = 503,
    [ERROR_MEMORY] = 503,      [ERROR_SYSTEM] = 500,    [ERROR_DEVICE] = 500,
    [ERROR_INTERNAL] = 500,
};

void api_error_write(struct api_error *failure, enum error_code code, const char *param,
                     const char *format, ...)
{
    SCOPED_BUFFER message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    *failure = (struct api_error){.param = param};
    if (buffer_check(&message, &failure->error))
        error_write(&failure->error, code, "%s", buffer_string(&message));
}

unsigned api_error_status(const struct api_error *failure)
{
    return failure->status ? failure->status : statuses[failure->error.code];
}

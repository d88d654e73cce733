#include "server/api/api_error.h"

#include <string.h>

#include "base/json.h"

struct error_shape {
    unsigned status;
    const char *type;
    const char *code;
};

/* The SDK retries every 5xx, so whatever is the client's mistake must be a 4xx. */
static const struct error_shape shapes[] = {
    [ERROR_NONE] = {500, "server_error", "internal_error"},
    [ERROR_INVALID] = {400, "invalid_request_error", "invalid_value"},
    [ERROR_CONTEXT_LENGTH] = {400, "invalid_request_error", "context_length_exceeded"},
    [ERROR_UNSUPPORTED] = {400, "invalid_request_error", "unsupported_parameter"},
    [ERROR_NOT_FOUND] = {404, "invalid_request_error", "not_found"},
    [ERROR_UNAUTHORIZED] = {401, "authentication_error", "invalid_api_key"},
    [ERROR_FORBIDDEN] = {403, "permission_error", "forbidden"},
    [ERROR_TOO_LARGE] = {413, "invalid_request_error", "request_too_large"},
    [ERROR_UNAVAILABLE] = {503, "server_error", "unavailable"},
    [ERROR_MEMORY] = {503, "server_error", "out_of_memory"},
    [ERROR_SYSTEM] = {500, "server_error", "system_error"},
    [ERROR_DEVICE] = {500, "server_error", "device_error"},
    [ERROR_INTERNAL] = {500, "server_error", "internal_error"},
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
    return failure->status ? failure->status : shapes[failure->error.code].status;
}

void api_error_append_json(const struct api_error *failure, struct buffer *out)
{
    const struct error_shape *shape = &shapes[failure->error.code];
    buffer_append_string(out, "{\"error\":{\"message\":");
    json_write_string(out, failure->error.message, strlen(failure->error.message));
    buffer_printf(out, ",\"type\":\"%s\",\"param\":", shape->type);
    if (failure->param)
        json_write_string(out, failure->param, strlen(failure->param));
    else
        buffer_append_string(out, "null");
    buffer_printf(out, ",\"code\":\"%s\"}}", failure->code ? failure->code : shape->code);
}

#include "server/formats/openai_error.h"

#include <string.h>

struct error_shape {
    const char *type;
    const char *code;
};

static const struct error_shape shapes[] = {
    [ERROR_NONE] = {"server_error", "internal_error"},
    [ERROR_INVALID] = {"invalid_request_error", "invalid_value"},
    [ERROR_CONTEXT_LENGTH] = {"invalid_request_error", "context_length_exceeded"},
    [ERROR_UNSUPPORTED] = {"invalid_request_error", "unsupported_parameter"},
    [ERROR_NOT_FOUND] = {"invalid_request_error", "not_found"},
    [ERROR_UNAUTHORIZED] = {"authentication_error", "invalid_api_key"},
    [ERROR_FORBIDDEN] = {"permission_error", "forbidden"},
    [ERROR_TOO_LARGE] = {"invalid_request_error", "request_too_large"},
    [ERROR_UNAVAILABLE] = {"server_error", "unavailable"},
    [ERROR_MEMORY] = {"server_error", "out_of_memory"},
    [ERROR_SYSTEM] = {"server_error", "system_error"},
    [ERROR_DEVICE] = {"server_error", "device_error"},
    [ERROR_INTERNAL] = {"server_error", "internal_error"},
};

static bool is_unknown_model(const struct api_error *failure)
{
    return failure->error.code == ERROR_NOT_FOUND && failure->param &&
           strcmp(failure->param, "model") == 0;
}

void openai_error_write_member(const struct api_error *failure, struct buffer *out)
{
    const struct error_shape *shape = &shapes[failure->error.code];
    buffer_append_string(out, "\"error\":{\"message\":");
    json_write_string(out, failure->error.message, strlen(failure->error.message));
    buffer_printf(out, ",\"type\":\"%s\",\"param\":", shape->type);
    if (failure->param)
        json_write_string(out, failure->param, strlen(failure->param));
    else
        buffer_append_string(out, "null");
    buffer_printf(out, ",\"code\":\"%s\"}",
                  is_unknown_model(failure) ? "model_not_found" : shape->code);
}

void openai_error_write(const struct api_error *failure, struct buffer *out)
{
    buffer_append_byte(out, '{');
    openai_error_write_member(failure, out);
    buffer_append_byte(out, '}');
}

void openai_error_fail(const struct api_error *failure, struct reply *stream, struct buffer *out)
{
    (void)stream;
    openai_error_write(failure, out);
}

const struct wire_format openai_error_format = {.fail = openai_error_fail};

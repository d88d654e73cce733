/* An error for a client, before the route's format spells it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct api_error {
    struct error error;
    const char *param; /* Static: the request's field that is at fault, or NULL. */
    unsigned status;   /* 0 for the usual one. */
};

void api_error_write(struct api_error *failure, enum error_code code, const char *param,
                     const char *format, ...) __attribute__((format(printf, 4, 5)));
/* Yields false. The message should name the field too, since most clients show nothing else. */
#define api_error_set(failure, code, param, ...)                                                   \
    (api_error_write(failure, code, param, __VA_ARGS__), error_failed())
#define api_error_invalid(failure, param, ...)                                                     \
    api_error_set(failure, ERROR_INVALID, param, __VA_ARGS__)

static inline bool api_error_is_set(const struct api_error *failure)
{
    return failure->error.code != ERROR_NONE;
}

/* Lays an error that is already set at a field's door. Returns false. */
static inline bool api_error_blame(struct api_error *failure, const char *param)
{
    failure->param = param;
    return false;
}

unsigned api_error_status(const struct api_error *failure);

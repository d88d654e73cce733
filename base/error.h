/* A failure is a code for programs and a sentence for people. It is written where the facts are
 * and reported once, at the edge. */
#pragma once

#include <stdbool.h>

enum error_code {
    ERROR_NONE,
    ERROR_INVALID,        /* The input is wrong. */
    ERROR_CONTEXT_LENGTH, /* A prompt does not fit the model's context. */
    ERROR_UNSUPPORTED,    /* The input is sound, but asks for something that we lack. */
    ERROR_NOT_FOUND,
    ERROR_UNAUTHORIZED,
    ERROR_FORBIDDEN,
    ERROR_TOO_LARGE,
    ERROR_UNAVAILABLE, /* A later try may succeed. */
    ERROR_MEMORY,
    ERROR_SYSTEM,
    ERROR_DEVICE,
    ERROR_INTERNAL,
};

struct error {
    enum error_code code;
    char message[512]; /* Always valid UTF-8. */
};

void error_write(struct error *err, enum error_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void error_write_errno(struct error *err, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void error_write_prefix(struct error *err, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static inline bool error_failed(void)
{
    return false;
}

/* These yield false, for `return error_set(...)`. As macros, they let the analyzer see that. */
#define error_set(err, code, ...) (error_write(err, code, __VA_ARGS__), error_failed())
#define error_out_of_memory(err) error_set(err, ERROR_MEMORY, "out of memory")
/* Appends ": " and the text of errno. */
#define error_set_errno(err, ...) (error_write_errno(err, __VA_ARGS__), error_failed())
/* Puts "context: " before the message and keeps the code. */
#define error_prefix(err, ...) (error_write_prefix(err, __VA_ARGS__), error_failed())

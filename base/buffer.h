/* Growable bytes and arrays. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* Starts as {0}. A failed allocation sticks and later appends do nothing, so a writer appends
 * freely and calls buffer_check once. The bytes may hold NULs and are always followed by one. */
struct buffer {
    char *data; /* NULL until the first append. */
    size_t length;
    size_t capacity;
    bool failed;
};

void buffer_release(struct buffer *buffer); /* Leaves it as {0}. */
#define SCOPED_BUFFER __attribute__((cleanup(buffer_release))) struct buffer

/* Adds `length` unset bytes and returns them, or NULL. */
char *buffer_extend(struct buffer *buffer, size_t length);
void buffer_append(struct buffer *buffer, const void *bytes, size_t length);
void buffer_append_byte(struct buffer *buffer, char byte);
void buffer_append_string(struct buffer *buffer, const char *string);
/* Appends bytes as text, with U+FFFD for whatever is not UTF-8. */
void buffer_append_as_utf8(struct buffer *buffer, const char *bytes, size_t length);
void buffer_printf(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

void buffer_truncate(struct buffer *buffer, size_t length);
void buffer_drop_front(struct buffer *buffer, size_t length);

const char *buffer_string(const struct buffer *buffer); /* Never NULL. */
bool buffer_check(const struct buffer *buffer, struct error *err);
/* Hands the bytes to the caller, who frees them. NULL if an allocation failed. */
char *buffer_take(struct buffer *buffer);

bool array_reserve(void *items_address, size_t *capacity, size_t needed, size_t item_size);
/* Makes room for `needed` items in a malloc'd array. On failure the array is unchanged. */
#define ARRAY_RESERVE(items, capacity, needed)                                                     \
    array_reserve(&(items), &(capacity), needed, sizeof(__typeof__(*(items))))

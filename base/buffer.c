#include "base/buffer.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/utf8.h"

bool array_reserve(void *items_address, size_t *capacity, size_t needed, size_t item_size)
{
    if (needed <= *capacity)
        return true;
    size_t grown = MAX(MAX(needed, 16), *capacity * 2);
    void *items;
    memcpy(&items, items_address, sizeof items);
    items = reallocarray(items, grown, item_size);
    if (!items)
        return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = grown;
    return true;
}

void buffer_release(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

char *buffer_extend(struct buffer *buffer, size_t length)
{
    if (buffer->failed || length >= PTRDIFF_MAX - buffer->length ||
        !ARRAY_RESERVE(buffer->data, buffer->capacity, buffer->length + length + 1)) {
        buffer->failed = true;
        return NULL;
    }
    char *added = buffer->data + buffer->length;
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
    return added;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t length)
{
    char *added = buffer_extend(buffer, length);
    if (added && length > 0)
        memcpy(added, bytes, length);
}

void buffer_append_byte(struct buffer *buffer, char byte)
{
    buffer_append(buffer, &byte, 1);
}

void buffer_append_string(struct buffer *buffer, const char *string)
{
    buffer_append(buffer, string, strlen(string));
}

void buffer_append_as_utf8(struct buffer *buffer, const char *bytes, size_t length)
{
    for (size_t at = 0; at < length;) {
        size_t valid = utf8_valid_length(bytes + at, length - at);
        buffer_append(buffer, bytes + at, valid);
        at += valid;
        if (at < length) {
            buffer_append_string(buffer, UTF8_REPLACEMENT);
            at += utf8_decode(bytes + at, length - at).length;
        }
    }
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    char short_text[256];
    va_list first_try;
    va_copy(first_try, arguments);
    int length = vsnprintf(short_text, sizeof short_text, format, first_try);
    va_end(first_try);

    if (length < 0) {
        buffer->failed = true;
    } else if ((size_t)length < sizeof short_text) {
        buffer_append(buffer, short_text, (size_t)length);
    } else {
        char *added = buffer_extend(buffer, (size_t)length);
        if (added)
            (void)vsnprintf(added, (size_t)length + 1, format, arguments);
    }
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

void buffer_truncate(struct buffer *buffer, size_t length)
{
    if (length >= buffer->length)
        return;
    buffer->length = length;
    buffer->data[length] = '\0';
}

void buffer_drop_front(struct buffer *buffer, size_t length)
{
    size_t kept = buffer->length - MIN(length, buffer->length);
    if (kept > 0)
        memmove(buffer->data, buffer->data + length, kept);
    buffer_truncate(buffer, kept);
}

const char *buffer_string(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

bool buffer_check(const struct buffer *buffer, struct error *err)
{
    if (buffer->failed)
        return error_out_of_memory(err);
    return true;
}

char *buffer_take(struct buffer *buffer)
{
    char *data = NULL;
    if (buffer_extend(buffer, 0)) {
        data = buffer->data;
        buffer->data = NULL;
    }
    buffer_release(buffer);
    return data;
}

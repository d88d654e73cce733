/* JSON as real files and clients write it, read with jansson and written straight to buffers. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

#define SCOPED_JSON json_auto_t

/* Unlike jansson alone, this skips a BOM, keeps NULs in strings, reads an integer beyond 64 bits
 * as a real, Infinity as the largest real, NaN as below and a lone surrogate as U+FFFD.
 * It draws on the thread's allowance (base/allowance.h), so it is the way to parse a client's text.
 */
json_t *json_parse(const char *text, size_t length, struct error *err);
json_t *json_parse_file(const char *path, struct error *err);
/* Leaves `*value` NULL if the folder has no such file. */
bool json_parse_optional_file(const char *folder, const char *name, json_t **value,
                              struct error *err);

/* jansson has no NaN, so ours is of its type null, which no typed read accepts. It is not absent.
 */
bool json_is_nan(const json_t *value);
bool json_is_absent(const json_t *value); /* NULL or null. */
/* NULL if the member is absent or null, or `object` is no object. */
json_t *json_member(const json_t *object, const char *key);
/* Accepts 5.0 as well as 5. */
bool json_to_integer(const json_t *value, int64_t *integer);
bool json_string_is(const json_t *value, const char *expected);
/* "a string", "an object" and so on, for error messages. */
const char *json_type_name(const json_t *value);

/* The index of the quote that closes the string at `text[0]`, or `length`. Checks nothing. */
size_t json_string_end(const char *text, size_t length);

/* Appends a quoted string. Bytes that are not UTF-8 become U+FFFD. */
void json_write_string(struct buffer *out, const char *text, size_t length);
void json_write_escaped(struct buffer *out, const char *text, size_t length); /* Without quotes. */
void json_write_integer(struct buffer *out, int64_t integer);   /* Faster than printf. */
void json_write_value(struct buffer *out, const json_t *value); /* Without spaces. */

#include "base/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/allowance.h"
#include "base/arithmetic.h"
#include "base/file.h"
#include "base/json_load.h"
#include "base/json_mend.h"
#include "base/scoped.h"
#include "base/utf8.h"

enum {
    MAX_FILE_BYTES = 256 << 20,
};

/* Like jansson's own null, it is never freed, and copies of a tree keep its address. */
static json_t not_a_number = {.type = JSON_NULL, .refcount = (size_t)-1};

/* Returns the value, with a NaN for each stand-in. Replacing an item allocates nothing. */
static json_t *restore_nans(json_t *value, double stand_in)
{
    if (json_is_real(value) && json_real_value(value) == stand_in)
        return &not_a_number;
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_set(value, i, restore_nans(json_array_get(value, i), stand_in));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        json_object_iter_set(value, at, restore_nans(json_object_iter_value(at), stand_in));
    return value;
}

json_t *json_parse(const char *text, size_t length, struct error *err)
{
    const size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL;
    if (length == 0)
        text = "";
    size_t mark_length = utf8_mark_length(text, length);
    text += mark_length;
    length -= mark_length;
    if (!allowance_spend_json(text, length, err))
        return NULL;
    json_error_t problem = {0};
    json_t *value = json_load_checked(text, length, flags, &problem);
    if (value || !allowance_check(err))
        return value;

    SCOPED_BUFFER mended = {0};
    json_mend(&mended, text, length);
    if (!buffer_check(&mended, err))
        return NULL;
    SCOPED_JSON *mended_value =
        json_load_checked(buffer_string(&mended), mended.length, flags, &problem);
    if (mended_value)
        return json_incref(restore_nans(mended_value, strtod(JSON_NAN_STAND_IN, NULL)));
    if (!allowance_check(err))
        return NULL;

    if (problem.text[0] == '\0')
        error_out_of_memory(err);
    else
        error_set(err, ERROR_INVALID, "invalid JSON at line %d, column %d: %s", problem.line,
                  problem.column, problem.text);
    return NULL;
}

json_t *json_parse_file(const char *path, struct error *err)
{
    SCOPED_BUFFER contents = {0};
    if (!file_read(path, MAX_FILE_BYTES, &contents, err))
        return NULL;
    json_t *value = json_parse(contents.data, contents.length, err);
    if (!value)
        error_prefix(err, "%s", path);
    return value;
}

bool json_parse_optional_file(const char *folder, const char *name, json_t **value,
                              struct error *err)
{
    *value = NULL;
    SCOPED_MEMORY char *path = path_join(folder, name, err);
    if (!path || !file_exists(path))
        return path != NULL;
    *value = json_parse_file(path, err);
    return *value != NULL;
}

bool json_is_nan(const json_t *value)
{
    return value == &not_a_number;
}

bool json_is_absent(const json_t *value)
{
    return !value || value == json_null();
}

json_t *json_member(const json_t *object, const char *key)
{
    json_t *member = json_object_get(object, key);
    return json_is_absent(member) ? NULL : member;
}

bool json_to_integer(const json_t *value, int64_t *integer)
{
    if (json_is_integer(value)) {
        *integer = json_integer_value(value);
        return true;
    }
    double real = json_real_value(value);
    if (!json_is_real(value) || real != floor(real) || fabs(real) >= 0x1p63)
        return false;
    *integer = (int64_t)real;
    return true;
}

bool json_string_is(const json_t *value, const char *expected)
{
    return json_is_string(value) && json_string_length(value) == strlen(expected) &&
           strcmp(json_string_value(value), expected) == 0;
}

const char *json_type_name(const json_t *value)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "an object",   [JSON_ARRAY] = "a list",  [JSON_STRING] = "a string",
        [JSON_INTEGER] = "an integer", [JSON_REAL] = "a number", [JSON_TRUE] = "a boolean",
        [JSON_FALSE] = "a boolean",    [JSON_NULL] = "null",
    };
    if (json_is_nan(value))
        return "NaN";
    return value ? names[json_typeof(value)] : "nothing";
}

size_t json_string_end(const char *text, size_t length)
{
    size_t at = 1;
    while (at < length && text[at] != '"')
        at += text[at] == '\\' ? 2 : 1;
    return MIN(at, length);
}

static void write_escape(struct buffer *out, char byte)
{
    static const char named[] = "\"\\\b\f\n\r\t";
    static const char letters[] = "\"\\bfnrt";
    const char *found = byte ? strchr(named, byte) : NULL;
    if (found)
        buffer_printf(out, "\\%c", letters[found - named]);
    else
        buffer_printf(out, "\\u%04x", byte);
}

void json_write_escaped(struct buffer *out, const char *text, size_t length)
{
    size_t plain_start = 0;
    for (size_t i = 0; i < length; i++) {
        if ((uint8_t)text[i] >= 0x20 && text[i] != '"' && text[i] != '\\')
            continue;
        buffer_append_as_utf8(out, text + plain_start, i - plain_start);
        write_escape(out, text[i]);
        plain_start = i + 1;
    }
    if (plain_start < length)
        buffer_append_as_utf8(out, text + plain_start, length - plain_start);
}

void json_write_string(struct buffer *out, const char *text, size_t length)
{
    buffer_append_byte(out, '"');
    json_write_escaped(out, text, length);
    buffer_append_byte(out, '"');
}

void json_write_integer(struct buffer *out, int64_t integer)
{
    char digits[sizeof "-9223372036854775808"];
    size_t start = sizeof digits;
    uint64_t rest = integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
    do {
        digits[--start] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);
    if (integer < 0)
        digits[--start] = '-';
    buffer_append(out, digits + start, sizeof digits - start);
}

static int append_dumped(const char *bytes, size_t length, void *out)
{
    buffer_append(out, bytes, length);
    return 0;
}

void json_write_value(struct buffer *out, const json_t *value)
{
    if (json_dump_callback(value, append_dumped, out, JSON_COMPACT | JSON_ENCODE_ANY) != 0)
        out->failed = true;
}

/* Python's two kinds of string formatting, as far as prompts use them. */
#include <ctype.h>
#include <math.h>

#include "runtime/text/template/jinja/values/print.h"

enum {
    DEFAULT_PRECISION = 6
};

static bool skip(struct text *rest, struct text prefix)
{
    bool found = text_starts_with(*rest, prefix);
    if (found)
        *rest = text_from(*rest, prefix.length);
    return found;
}

/* Reads up to three digits. */
static int read_count(struct text *rest)
{
    int count = 0;
    while (rest->length > 0 && isdigit((uint8_t)rest->bytes[0]) && count < 100) {
        count = count * 10 + rest->bytes[0] - '0';
        *rest = text_from(*rest, 1);
    }
    return count;
}

static struct value item_at(struct workspace *space, struct list list, uint32_t index)
{
    if (index < list.count)
        return list.items[index];
    workspace_fail(space, "a format has too few arguments");
    return value_none();
}

static int64_t whole_part(struct workspace *space, struct value number)
{
    if (number.kind == VALUE_REAL && fabs(number.real) < 0x1p63)
        return (int64_t)number.real;
    return value_to_integer(space, number);
}

/* One of s, r, 0Nd and 0N.Pf, after its percent sign. */
static void convert(struct workspace *space, struct text *out, struct text *rest,
                    struct value value)
{
    struct text conversion = *rest;
    int width = skip(rest, TEXT("0")) ? read_count(rest) : 0;
    bool has_precision = skip(rest, TEXT("."));
    int precision = has_precision ? read_count(rest) : DEFAULT_PRECISION;

    if (skip(rest, TEXT("f")))
        text_printf(space, out, "%0*.*f", width, precision, value_to_real(space, value));
    else if (!has_precision && skip(rest, TEXT("d")))
        text_printf(space, out, "%0*lld", width, (long long)whole_part(space, value));
    else if (!has_precision && width == 0 && skip(rest, TEXT("s")))
        text_append(space, out, value_print(space, value));
    else if (!has_precision && width == 0 && skip(rest, TEXT("r")))
        value_append_repr(space, out, value);
    else
        workspace_lack(space, "the format %%%.*s", TEXT_FORMAT(text_slice(conversion, 0, 4)));
}

struct text format_with_percent(struct workspace *space, struct text pattern,
                                struct value arguments)
{
    struct list values = {.items = &arguments, .count = 1};
    if (arguments.kind == VALUE_TUPLE)
        values = arguments.list;

    struct text out = TEXT("");
    uint32_t used = 0;
    for (struct character next; text_take_first(space, &pattern, &next);) {
        if (next.code_point != '%' || skip(&pattern, TEXT("%")))
            text_append(space, &out, next.text);
        else
            convert(space, &out, &pattern, item_at(space, values, used++));
    }
    if (used < values.count)
        workspace_fail(space, "a format has too many arguments");
    return out;
}

static struct value find_field(struct workspace *space, struct text field, struct list positional,
                               const struct dict *keywords)
{
    struct text rest = field;
    int index = read_count(&rest);
    if (rest.length == 0)
        return item_at(space, positional, (uint32_t)index);
    const struct value *found = dict_find(space, keywords, value_string(field));
    if (!found)
        workspace_lack(space, "the format {%.*s}", TEXT_FORMAT(field));
    return found ? *found : value_none();
}

struct text format_with_braces(struct workspace *space, struct text pattern, struct list positional,
                               const struct dict *keywords)
{
    struct text out = TEXT("");
    uint32_t used = 0;
    for (struct character next; text_take_first(space, &pattern, &next);) {
        bool is_brace = next.code_point == '{' || next.code_point == '}';
        if (!is_brace || skip(&pattern, next.text)) {
            text_append(space, &out, next.text);
            continue;
        }
        size_t end = text_find(space, pattern, TEXT("}"));
        if (next.code_point == '}' || end == TEXT_NOT_FOUND) {
            workspace_fail(space, "a format has a lone brace");
            break;
        }
        struct value value =
            end == 0 ? item_at(space, positional, used++)
                     : find_field(space, text_slice(pattern, 0, end), positional, keywords);
        text_append(space, &out, value_print(space, value));
        pattern = text_from(pattern, end + 1);
    }
    return out;
}

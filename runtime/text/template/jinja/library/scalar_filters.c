/* The filters that take one string or number, and tojson. */
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/text/template/jinja/library/builtins.h"
#include "runtime/text/template/jinja/library/operations.h"
#include "runtime/text/template/jinja/values/print.h"
#include "runtime/text/template/jinja/values/string_operations.h"

enum {
    MAX_NUMBER_LENGTH = 400 /* Holds the largest float, written out in full. */
};

static struct text subject_text(const struct call *call)
{
    return value_print(call->space, call->subject);
}

static struct value like_subject(const struct call *call, struct text text)
{
    return (struct value){.kind = VALUE_STRING, .is_markup = call->subject.is_markup, .text = text};
}

static struct value to_string(const struct call *call)
{
    return like_subject(call, subject_text(call));
}

static struct value safe(const struct call *call)
{
    return (struct value){.kind = VALUE_STRING, .is_markup = true, .text = subject_text(call)};
}

static struct value escape(const struct call *call)
{
    struct value markup = safe(call);
    if (!call->subject.is_markup)
        markup.text = text_escape_html(call->space, markup.text);
    return markup;
}

static struct value trim(const struct call *call)
{
    return like_subject(call, text_strip(call->space, subject_text(call), TEXT_BOTH_ENDS,
                                         call_optional(call, 0, value_none())));
}

static struct value change_case(const struct call *call)
{
    return like_subject(call,
                        text_change_case(call->space, subject_text(call), call->builtin->variant));
}

static struct value replace(const struct call *call)
{
    struct workspace *space = call->space;
    return value_string(text_replace(
        space, subject_text(call), value_print(space, call_required(call, 0)),
        value_print(space, call_required(call, 1)), call_integer(call, 2, TEXT_NO_LIMIT)));
}

static struct value format(const struct call *call)
{
    return value_string(format_with_percent(call->space, subject_text(call),
                                            value_list(VALUE_TUPLE, call->positional)));
}

/* A string stands for itself, and a number for that many spaces. */
static struct text to_indentation(struct workspace *space, struct value width)
{
    if (width.kind == VALUE_STRING)
        return width.text;
    return text_repeat(space, TEXT(" "), value_to_integer(space, width));
}

static struct value indent(const struct call *call)
{
    struct workspace *space = call->space;
    struct text indentation = to_indentation(space, call_optional(call, 0, value_integer(4)));
    bool indent_blank_lines = call_flag(call, 2);
    struct text text = value_to_text(space, call->subject);
    text_append(space, &text, TEXT("\n"));
    struct list lines = text_split_lines(space, text, false);

    struct text out = call_flag(call, 1) ? indentation : TEXT("");
    for (uint32_t i = 0; i < lines.count; i++) {
        if (i > 0)
            text_append(space, &out, TEXT("\n"));
        if (i > 0 && (indent_blank_lines || lines.items[i].text.length > 0))
            text_append(space, &out, indentation);
        text_append(space, &out, lines.items[i].text);
    }
    return like_subject(call, out);
}

static struct value tojson(const struct call *call)
{
    struct workspace *space = call->space;
    struct value width = call_optional(call, 1, value_none());
    struct json_style style = {
        .ensure_ascii = call_flag(call, 0),
        .sort_keys = call_flag(call, 3),
        .is_indented = width.kind != VALUE_NONE,
        .key_separator = TEXT(": "),
    };
    style.indent = style.is_indented ? to_indentation(space, width) : TEXT("");
    style.item_separator = style.is_indented ? TEXT(",") : TEXT(", ");

    struct value separators = call_optional(call, 2, value_none());
    if (separators.kind != VALUE_NONE) {
        style.item_separator =
            value_to_text(space, value_item(space, separators, value_integer(0)));
        style.key_separator = value_to_text(space, value_item(space, separators, value_integer(1)));
    }
    return value_string(value_to_json(space, call->subject, &style));
}

static struct value default_to(const struct call *call)
{
    bool replaced = call->subject.kind == VALUE_UNDEFINED ||
                    (call_flag(call, 1) && !value_is_true(call->subject));
    return replaced ? call_optional(call, 0, value_string(TEXT(""))) : call->subject;
}

/* The subject as a number, or none. */
static struct value read_number(const struct call *call)
{
    struct value subject = call->subject;
    if (subject.kind == VALUE_UNDEFINED)
        return value_reject(call->space, subject, "a number");
    if (subject.kind != VALUE_STRING)
        return value_is_number(subject) ? subject : value_none();

    struct text text = text_strip(call->space, subject.text, TEXT_BOTH_ENDS, value_none());
    char digits[MAX_NUMBER_LENGTH];
    if (text.length == 0 || text.length >= sizeof digits ||
        !workspace_spend(call->space, text.length))
        return value_none();
    memcpy(digits, text.bytes, text.length);
    digits[text.length] = '\0';

    char *end;
    errno = 0;
    int64_t integer = strtoll(digits, &end, 10);
    if (errno == 0 && end == digits + text.length)
        return value_integer(integer);
    double real = strtod(digits, &end);
    return end == digits + text.length && !strpbrk(digits, "xX") ? value_real(real) : value_none();
}

static struct value to_integer(const struct call *call)
{
    struct value number = read_number(call);
    if (value_is_integral(number))
        return value_integer(number.integer);
    if (number.kind == VALUE_NONE || !isfinite(number.real))
        return call_optional(call, 0, value_integer(0));
    if (fabs(number.real) < 0x1p63)
        return value_integer((int64_t)number.real);
    workspace_lack(call->space, "an integer beyond 64 bits");
    return value_none();
}

static struct value to_real(const struct call *call)
{
    struct value number = read_number(call);
    if (number.kind == VALUE_NONE)
        return call_optional(call, 0, value_real(0));
    return value_real(value_to_real(call->space, number));
}

static struct value absolute(const struct call *call)
{
    bool is_negative = signbit(value_to_real(call->space, call->subject));
    return value_operate(call->space, OPERATION_MULTIPLY, call->subject,
                         value_integer(is_negative ? -1 : 1));
}

static struct value round_to(const struct call *call)
{
    struct workspace *space = call->space;
    double real = value_to_real(space, call->subject);
    int64_t precision = call_integer(call, 0, 0);
    struct text method = value_to_text(space, call_optional(call, 1, value_string(TEXT("common"))));
    if (precision < 0 || precision > DBL_DECIMAL_DIG) {
        workspace_lack(space, "rounding to %lld places", (long long)precision);
        return value_none();
    }
    double scale = pow(10, (double)precision);
    if (text_is(method, "ceil"))
        return value_real(ceil(real * scale) / scale);
    if (text_is(method, "floor"))
        return value_real(floor(real * scale) / scale);
    if (value_is_integral(call->subject))
        return value_integer(call->subject.integer);

    /* printf rounds the exact binary value, as Python does. */
    char digits[MAX_NUMBER_LENGTH];
    workspace_spend(space, (size_t)snprintf(digits, sizeof digits, "%.*f", (int)precision, real));
    return value_real(strtod(digits, NULL));
}

const struct builtin jinja_scalar_filters[] = {
    {"abs", .run = absolute},
    {"capitalize", change_case, .variant = CASE_CAPITALIZED},
    {"d", default_to, .parameters = {"default_value", "boolean"}},
    {"default", default_to, .parameters = {"default_value", "boolean"}},
    {"e", .run = escape},
    {"escape", .run = escape},
    {"float", to_real, .parameters = {"default"}},
    {"format", format, .takes_any_arguments = true},
    {"indent", indent, .parameters = {"width", "first", "blank"}},
    {"int", to_integer, .parameters = {"default"}},
    {"lower", change_case, .variant = CASE_LOWER},
    {"replace", replace, .parameters = {"old", "new", "count"}},
    {"round", round_to, .parameters = {"precision", "method"}},
    {"safe", .run = safe},
    {"string", .run = to_string},
    {"title", change_case, .variant = CASE_JINJA_TITLE},
    {"tojson", tojson, .parameters = {"ensure_ascii", "indent", "separators", "sort_keys"}},
    {"trim", trim, .parameters = {"chars"}},
    {"upper", change_case, .variant = CASE_UPPER},
    {0},
};

/* Python's methods of strings. */
#include <utf8proc.h>

#include "runtime/text/template/jinja/library/builtins.h"
#include "runtime/text/template/jinja/values/print.h"
#include "runtime/text/template/jinja/values/string_operations.h"

enum character_class {
    CLASS_SPACE,
    CLASS_DIGIT,
    CLASS_LETTER,
};

static struct value strip(const struct call *call)
{
    return value_string(text_strip(call->space, call->subject.text, call->builtin->variant,
                                   call_optional(call, 0, value_none())));
}

static struct value split(const struct call *call)
{
    return value_list(VALUE_LIST,
                      text_split(call->space, call->subject.text,
                                 call_optional(call, 0, value_none()),
                                 call_integer(call, 1, TEXT_NO_LIMIT), call->builtin->variant));
}

static struct value split_lines(const struct call *call)
{
    return value_list(VALUE_LIST,
                      text_split_lines(call->space, call->subject.text, call_flag(call, 0)));
}

static struct value partition(const struct call *call)
{
    struct workspace *space = call->space;
    struct text text = call->subject.text;
    struct text separator = call_text(call, 0);
    bool from_start = call->builtin->variant == TEXT_START;
    size_t start = text_find_nearest(space, text, separator, call->builtin->variant);
    size_t end = start + separator.length;
    if (start == TEXT_NOT_FOUND)
        start = end = from_start ? text.length : 0;

    struct list parts = {0};
    list_append(space, &parts, value_string(text_slice(text, 0, start)));
    list_append(space, &parts, value_string(text_slice(text, start, end)));
    list_append(space, &parts, value_string(text_from(text, end)));
    return value_list(VALUE_TUPLE, parts);
}

/* The part of the subject between the optional second and third arguments. Returns false if it
 * starts after its end, where not even an empty string is found. */
static bool find_searched_part(const struct call *call, struct text *part)
{
    struct workspace *space = call->space;
    struct text text = call->subject.text;
    int64_t start_index = call_integer(call, 1, 0);
    struct value end_index = call_optional(call, 2, value_none());
    size_t start = text_offset(space, text, start_index);
    size_t end = end_index.kind == VALUE_NONE
                     ? text.length
                     : text_offset(space, text, value_to_integer(space, end_index));
    *part = text_slice(text, start, end);
    if (start == text.length && start_index > (int64_t)text_count_characters(space, text))
        return false;
    return start <= end;
}

static bool has_affix(const struct call *call, struct text text, struct text affix)
{
    if (!workspace_spend_bytes(call->space, affix.length))
        return false;
    return call->builtin->variant == TEXT_START ? text_starts_with(text, affix)
                                                : text_ends_with(text, affix);
}

static struct value has_any_affix(const struct call *call)
{
    struct value wanted = call_required(call, 0);
    struct text text;
    if (!find_searched_part(call, &text))
        return value_boolean(false);
    struct list affixes = {.items = &wanted, .count = 1};
    if (wanted.kind == VALUE_TUPLE)
        affixes = wanted.list;
    for (uint32_t i = 0; i < affixes.count; i++) {
        if (has_affix(call, text, value_to_text(call->space, affixes.items[i])))
            return value_boolean(true);
    }
    return value_boolean(false);
}

static struct value remove_affix(const struct call *call)
{
    struct text text = call->subject.text;
    struct text affix = call_text(call, 0);
    if (!has_affix(call, text, affix))
        return call->subject;
    return value_string(call->builtin->variant == TEXT_START
                            ? text_from(text, affix.length)
                            : text_slice(text, 0, text.length - affix.length));
}

static struct value find(const struct call *call)
{
    struct text wanted = call_text(call, 0);
    struct text part;
    if (!find_searched_part(call, &part))
        return value_integer(-1);
    size_t at = text_find_nearest(call->space, part, wanted, call->builtin->variant);
    if (at == TEXT_NOT_FOUND)
        return value_integer(-1);
    at += (size_t)(part.bytes - call->subject.text.bytes);
    return value_integer(
        (int64_t)text_count_characters(call->space, text_slice(call->subject.text, 0, at)));
}

static struct value find_or_fail(const struct call *call)
{
    struct value index = find(call);
    if (index.integer < 0)
        workspace_fail(call->space, "the string does not hold what %s seeks", call->builtin->name);
    return index;
}

static struct value count_substrings(const struct call *call)
{
    struct text wanted = call_text(call, 0);
    struct text part;
    if (!find_searched_part(call, &part))
        return value_integer(0);
    if (wanted.length == 0)
        return value_integer((int64_t)text_count_characters(call->space, part) + 1);
    struct list pieces =
        text_split(call->space, part, value_string(wanted), TEXT_NO_LIMIT, TEXT_START);
    return value_integer((int64_t)pieces.count - 1);
}

static struct value replace(const struct call *call)
{
    return value_string(text_replace(call->space, call->subject.text, call_text(call, 0),
                                     call_text(call, 1), call_integer(call, 2, TEXT_NO_LIMIT)));
}

static struct value change_case(const struct call *call)
{
    return value_string(text_change_case(call->space, call->subject.text, call->builtin->variant));
}

static struct value join(const struct call *call)
{
    struct list strings = value_iterate(call->space, call_required(call, 0));
    return value_string(text_join(call->space, strings, call->subject.text));
}

static struct value format(const struct call *call)
{
    return value_string(
        format_with_braces(call->space, call->subject.text, call->positional, &call->keywords));
}

static bool is_in_class(uint32_t code_point, enum character_class class)
{
    utf8proc_category_t category = utf8proc_category((int32_t)code_point);
    if (class == CLASS_LETTER)
        return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO;
    return class == CLASS_DIGIT ? category == UTF8PROC_CATEGORY_ND : character_is_space(code_point);
}

static struct value is_all_in_class(const struct call *call)
{
    struct text rest = call->subject.text;
    for (struct character next; text_take_first(call->space, &rest, &next);) {
        if (!is_in_class(next.code_point, call->builtin->variant))
            return value_boolean(false);
    }
    return value_boolean(call->subject.text.length > 0);
}

const struct builtin jinja_string_methods[] = {
    {"capitalize", change_case, .variant = CASE_CAPITALIZED},
    {"count", count_substrings, .parameters = {"sub", "start", "end"}},
    {"endswith", has_any_affix, {"suffix", "start", "end"}, .variant = TEXT_END},
    {"find", find, {"sub", "start", "end"}, .variant = TEXT_START},
    {"format", format, .takes_any_arguments = true},
    {"index", find_or_fail, {"sub", "start", "end"}, .variant = TEXT_START},
    {"isalpha", is_all_in_class, .variant = CLASS_LETTER},
    {"isdigit", is_all_in_class, .variant = CLASS_DIGIT},
    {"isspace", is_all_in_class, .variant = CLASS_SPACE},
    {"join", join, .parameters = {"iterable"}},
    {"lower", change_case, .variant = CASE_LOWER},
    {"lstrip", strip, {"chars"}, .variant = TEXT_START},
    {"partition", partition, {"sep"}, .variant = TEXT_START},
    {"removeprefix", remove_affix, {"prefix"}, .variant = TEXT_START},
    {"removesuffix", remove_affix, {"suffix"}, .variant = TEXT_END},
    {"replace", replace, .parameters = {"old", "new", "count"}},
    {"rfind", find, {"sub", "start", "end"}, .variant = TEXT_END},
    {"rindex", find_or_fail, {"sub", "start", "end"}, .variant = TEXT_END},
    {"rpartition", partition, {"sep"}, .variant = TEXT_END},
    {"rsplit", split, {"sep", "maxsplit"}, .variant = TEXT_END},
    {"rstrip", strip, {"chars"}, .variant = TEXT_END},
    {"split", split, {"sep", "maxsplit"}, .variant = TEXT_START},
    {"splitlines", split_lines, .parameters = {"keepends"}},
    {"startswith", has_any_affix, {"prefix", "start", "end"}, .variant = TEXT_START},
    {"strip", strip, {"chars"}, .variant = TEXT_BOTH_ENDS},
    {"title", change_case, .variant = CASE_TITLE},
    {"upper", change_case, .variant = CASE_UPPER},
    {0},
};

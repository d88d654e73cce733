#include "runtime/text/template/jinja/values/string_operations.h"

#include <string.h>
#include <utf8proc.h>

#include "base/ascii.h"

enum {
    SHARP_S = 0xDF,
    FILE_SEPARATOR = 0x1C,
    RECORD_SEPARATOR = 0x1E,
    UNIT_SEPARATOR = 0x1F,
    NEXT_LINE = 0x85,
    LINE_SEPARATOR = 0x2028,
    PARAGRAPH_SEPARATOR = 0x2029,
};

static bool is_line_break(uint32_t code_point)
{
    return (code_point >= '\n' && code_point <= '\r') ||
           (code_point >= FILE_SEPARATOR && code_point <= RECORD_SEPARATOR) ||
           code_point == NEXT_LINE || code_point == LINE_SEPARATOR ||
           code_point == PARAGRAPH_SEPARATOR;
}

bool character_is_space(uint32_t code_point)
{
    return is_line_break(code_point) || code_point == '\t' || code_point == UNIT_SEPARATOR ||
           utf8proc_category((int32_t)code_point) == UTF8PROC_CATEGORY_ZS;
}

static bool take(struct workspace *space, struct text *rest, enum text_ends end,
                 struct character *character)
{
    return end == TEXT_START ? text_take_first(space, rest, character)
                             : text_take_last(space, rest, character);
}

size_t text_find_nearest(struct workspace *space, struct text text, struct text wanted,
                         enum text_ends end)
{
    return end == TEXT_START ? text_find(space, text, wanted) : text_find_last(space, text, wanted);
}

static struct text strip_end(struct workspace *space, struct text text, enum text_ends end,
                             struct value characters)
{
    struct text rest = text;
    for (struct character next; take(space, &rest, end, &next); text = rest) {
        bool stripped =
            characters.kind == VALUE_NONE
                ? character_is_space(next.code_point)
                : text_find(space, value_to_text(space, characters), next.text) != TEXT_NOT_FOUND;
        if (!stripped)
            break;
    }
    return text;
}

struct text text_strip(struct workspace *space, struct text text, enum text_ends ends,
                       struct value characters)
{
    if (ends & TEXT_START)
        text = strip_end(space, text, TEXT_START, characters);
    return ends & TEXT_END ? strip_end(space, text, TEXT_END, characters) : text;
}

/* The offset of the white space nearest to one end. */
static size_t find_space(struct workspace *space, struct text text, enum text_ends from,
                         size_t *length)
{
    struct text rest = text;
    for (struct character next; take(space, &rest, from, &next);) {
        if (character_is_space(next.code_point)) {
            *length = next.text.length;
            return (size_t)(next.text.bytes - text.bytes);
        }
    }
    return TEXT_NOT_FOUND;
}

static void reverse_in_place(struct list list)
{
    for (uint32_t i = 0; i < list.count / 2; i++) {
        struct value item = list.items[i];
        list.items[i] = list.items[list.count - 1 - i];
        list.items[list.count - 1 - i] = item;
    }
}

struct list text_split(struct workspace *space, struct text text, struct value separator,
                       int64_t limit, enum text_ends from)
{
    bool by_space = separator.kind == VALUE_NONE;
    struct text wanted = by_space ? TEXT(" ") : value_to_text(space, separator);
    if (wanted.length == 0)
        workspace_fail(space, "the separator is empty");

    struct list pieces = {0};
    while (!space->failed) {
        size_t length = wanted.length;
        size_t at;
        if (by_space) {
            text = text_strip(space, text, from, separator);
            at = find_space(space, text, from, &length);
        } else {
            at = text_find_nearest(space, text, wanted, from);
        }
        if (at == TEXT_NOT_FOUND || pieces.count == limit)
            break;
        struct text before = text_slice(text, 0, at);
        struct text after = text_from(text, at + length);
        list_append(space, &pieces, value_string(from == TEXT_START ? before : after));
        text = from == TEXT_START ? after : before;
    }
    if (!by_space || text.length > 0)
        list_append(space, &pieces, value_string(text));
    if (from == TEXT_END)
        reverse_in_place(pieces);
    return pieces;
}

struct list text_split_lines(struct workspace *space, struct text text, bool keep_ends)
{
    struct list lines = {0};
    struct text rest = text;
    for (struct character next; text_take_first(space, &rest, &next);) {
        if (!is_line_break(next.code_point))
            continue;
        if (next.code_point == '\r' && text_starts_with(rest, TEXT("\n")))
            rest = text_from(rest, 1);
        const char *end = keep_ends ? rest.bytes : next.text.bytes;
        list_append(space, &lines, value_string(text_slice(text, 0, (size_t)(end - text.bytes))));
        text = rest;
    }
    if (text.length > 0)
        list_append(space, &lines, value_string(text));
    return lines;
}

struct text text_replace(struct workspace *space, struct text text, struct text old,
                         struct text replacement, int64_t limit)
{
    struct text result = TEXT("");
    for (int64_t count = 0; count != limit; count++) {
        size_t at = text_find(space, text, old);
        if (at == TEXT_NOT_FOUND)
            break;
        text_append(space, &result, text_slice(text, 0, at));
        text_append(space, &result, replacement);
        text = text_from(text, at + old.length);
        if (old.length > 0)
            continue;

        /* An empty string is found between all characters. */
        struct character next;
        if (!text_take_first(space, &text, &next))
            break;
        text_append(space, &result, next.text);
    }
    text_append(space, &result, text);
    return result;
}

struct text text_join(struct workspace *space, struct list strings, struct text separator)
{
    struct text joined = TEXT("");
    for (uint32_t i = 0; i < strings.count && workspace_spend(space, 1); i++) {
        if (i > 0)
            text_append(space, &joined, separator);
        text_append(space, &joined, value_to_text(space, strings.items[i]));
    }
    return joined;
}

static bool starts_word_after(uint32_t previous, enum text_case wanted)
{
    utf8proc_category_t category = utf8proc_category((int32_t)previous);
    if (wanted == CASE_TITLE)
        return category < UTF8PROC_CATEGORY_LU || category > UTF8PROC_CATEGORY_LT;
    return wanted == CASE_JINJA_TITLE &&
           (character_is_space(previous) ||
            (previous < 0x80 && byte_is_one_of((char)previous, "-({[<")));
}

static void append_code_point(struct workspace *space, struct text *out, int32_t code_point,
                              struct text source)
{
    char bytes[4];
    text_append_derived(space, out, bytes, utf8_encode((uint32_t)code_point, bytes), source);
}

/* `title` asks for Unicode's title case, which differs from upper case for a few letters. */
static void append_raised(struct workspace *space, struct text *out, struct character character,
                          bool title)
{
    int32_t code_point = (int32_t)character.code_point;
    if (code_point == SHARP_S)
        text_append_derived(space, out, title ? "Ss" : "SS", 2, character.text);
    else
        append_code_point(space, out,
                          title ? utf8proc_totitle(code_point) : utf8proc_toupper(code_point),
                          character.text);
}

struct text text_change_case(struct workspace *space, struct text text, enum text_case wanted)
{
    struct text changed = TEXT("");
    bool raise = wanted != CASE_LOWER;
    for (struct character next; text_take_first(space, &text, &next);) {
        if (raise)
            append_raised(space, &changed, next,
                          wanted == CASE_TITLE || wanted == CASE_CAPITALIZED);
        else
            append_code_point(space, &changed, utf8proc_tolower((int32_t)next.code_point),
                              next.text);
        raise = wanted == CASE_UPPER || starts_word_after(next.code_point, wanted);
    }
    return changed;
}

struct text text_escape_html(struct workspace *space, struct text text)
{
    static const char *const entities[0x80] = {
        ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['\''] = "&#39;", ['"'] = "&#34;",
    };
    struct text escaped = TEXT("");
    for (struct character next; text_take_first(space, &text, &next);) {
        const char *entity = next.code_point < 0x80 ? entities[next.code_point] : NULL;
        if (entity)
            text_append_derived(space, &escaped, entity, strlen(entity), next.text);
        else
            text_append(space, &escaped, next.text);
    }
    return escaped;
}

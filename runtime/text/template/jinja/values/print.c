/* Python's str and repr. */
#include "runtime/text/template/jinja/values/print.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "base/arithmetic.h"

enum {
    STEPS_PER_CONVERSION = 32,
    SCIENTIFIC_BYTES = 32,
    LOWEST_PLAIN_EXPONENT = -4,
    HIGHEST_PLAIN_EXPONENT = 15,
};

/* Writes that many digits and an exponent, and returns whether they read back as `real`. */
static bool spell_exactly(double real, int digits, char scientific[SCIENTIFIC_BYTES])
{
    (void)snprintf(scientific, SCIENTIFIC_BYTES, "%.*e", digits - 1, real);
    if (strtod(scientific, NULL) == real)
        return true;

    /* Floats lie twice as far apart above a power of two as below it, so the next decimal above
     * may read back where the nearest does not. After a 9 that one has fewer digits. */
    int binary_exponent;
    char *last_digit = scientific + strcspn(scientific, "e") - 1;
    if (fabs(frexp(real, &binary_exponent)) != 0.5 || *last_digit == '9')
        return false;
    ++*last_digit;
    return strtod(scientific, NULL) == real;
}

/* The fewest digits that read back as the same number. */
static void append_real(struct workspace *space, struct text *out, double real)
{
    if (!isfinite(real)) {
        text_printf(space, out, "%f", isnan(real) ? NAN : real);
        return;
    }
    char scientific[SCIENTIFIC_BYTES] = "";
    int digits = 0;
    do {
        digits++;
        workspace_spend(space, STEPS_PER_CONVERSION);
    } while (!spell_exactly(real, digits, scientific) && digits < DBL_DECIMAL_DIG);

    int exponent = (int)strtol(scientific + strcspn(scientific, "e") + 1, NULL, 10);
    if (exponent < LOWEST_PLAIN_EXPONENT || exponent > HIGHEST_PLAIN_EXPONENT)
        text_printf(space, out, "%s", scientific);
    else
        text_printf(space, out, "%.*f", MAX(digits - 1 - exponent, 1), real);
}

void text_append_escape(struct workspace *space, struct text *out, char letter, int digits,
                        uint32_t number, struct text source)
{
    char escape[10] = {'\\', letter};
    for (int i = 0; i < digits; i++)
        escape[2 + i] = "0123456789abcdef"[(number >> (4 * (digits - 1 - i))) & 0xF];
    text_append_derived(space, out, escape, 2 + (size_t)digits, source);
}

static bool is_printable(uint32_t code_point)
{
    utf8proc_category_t category = utf8proc_category((int32_t)code_point);
    return code_point == ' ' ||
           (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS);
}

static void append_quoted(struct workspace *space, struct text *out, struct text text)
{
    static const char letters[] = {['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r'};
    bool doubled = text_find(space, text, TEXT("'")) != TEXT_NOT_FOUND &&
                   text_find(space, text, TEXT("\"")) == TEXT_NOT_FOUND;
    struct text quote = doubled ? TEXT("\"") : TEXT("'");
    text_append(space, out, quote);
    for (struct character next; text_take_first(space, &text, &next);) {
        uint32_t code_point = next.code_point;
        if (code_point == '\\' || text_equal(next.text, quote))
            text_append_escape(space, out, (char)code_point, 0, 0, next.text);
        else if (code_point <= '\r' && letters[code_point])
            text_append_escape(space, out, letters[code_point], 0, 0, next.text);
        else if (is_printable(code_point))
            text_append(space, out, next.text);
        else if (code_point <= 0xFF)
            text_append_escape(space, out, 'x', 2, code_point, next.text);
        else if (code_point <= 0xFFFF)
            text_append_escape(space, out, 'u', 4, code_point, next.text);
        else
            text_append_escape(space, out, 'U', 8, code_point, next.text);
    }
    text_append(space, out, quote);
}

static void append_list(struct workspace *space, struct text *out, struct list list, bool is_tuple)
{
    text_append(space, out, is_tuple ? TEXT("(") : TEXT("["));
    for (uint32_t i = 0; i < list.count && !space->failed; i++) {
        text_append(space, out, i > 0 ? TEXT(", ") : TEXT(""));
        value_append_repr(space, out, list.items[i]);
    }
    if (is_tuple && list.count == 1)
        text_append(space, out, TEXT(","));
    text_append(space, out, is_tuple ? TEXT(")") : TEXT("]"));
}

static void append_dict(struct workspace *space, struct text *out, const struct dict *dict)
{
    text_append(space, out, TEXT("{"));
    for (uint32_t i = 0; i < dict->keys.count && !space->failed; i++) {
        text_append(space, out, i > 0 ? TEXT(", ") : TEXT(""));
        value_append_repr(space, out, dict->keys.items[i]);
        text_append(space, out, TEXT(": "));
        value_append_repr(space, out, dict->values.items[i]);
    }
    text_append(space, out, TEXT("}"));
}

void value_append_repr(struct workspace *space, struct text *out, struct value value)
{
    if (!workspace_enter(space))
        return;
    switch (value.kind) {
    case VALUE_UNDEFINED:
        text_append(space, out, TEXT("Undefined"));
        break;
    case VALUE_NONE:
        text_append(space, out, TEXT("None"));
        break;
    case VALUE_BOOLEAN:
        text_append(space, out, value.integer ? TEXT("True") : TEXT("False"));
        break;
    case VALUE_INTEGER:
        text_printf(space, out, "%lld", (long long)value.integer);
        break;
    case VALUE_REAL:
        append_real(space, out, value.real);
        break;
    case VALUE_STRING:
        append_quoted(space, out, value.text);
        break;
    case VALUE_LIST:
    case VALUE_TUPLE:
        append_list(space, out, value.list, value.kind == VALUE_TUPLE);
        break;
    case VALUE_DICT:
        append_dict(space, out, value.dict);
        break;
    default: /* Python prints an address here, which no prompt can rely on. */
        text_printf(space, out, "<%s>", value_kind_name(value));
    }
    workspace_leave(space);
}

struct text value_print(struct workspace *space, struct value value)
{
    if (value.kind == VALUE_STRING)
        return value.text;
    struct text printed = TEXT("");
    if (value.kind != VALUE_UNDEFINED)
        value_append_repr(space, &printed, value);
    return printed;
}

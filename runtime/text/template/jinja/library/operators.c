/* The operators between two values. Integers have 64 bits. */
#include <math.h>

#include "runtime/text/template/jinja/library/operations.h"
#include "runtime/text/template/jinja/values/print.h"
#include "runtime/text/template/jinja/values/string_operations.h"

static bool power_overflows(int64_t base, int64_t exponent, int64_t *result)
{
    for (*result = 1; exponent > 0; exponent /= 2) {
        if (exponent % 2 == 1 && __builtin_mul_overflow(*result, base, result))
            return true;
        if (exponent > 1 && __builtin_mul_overflow(base, base, &base))
            return true;
    }
    return false;
}

static bool integers_overflow(enum operation operation, int64_t a, int64_t b, int64_t *result)
{
    if (operation == OPERATION_ADD)
        return __builtin_add_overflow(a, b, result);
    if (operation == OPERATION_SUBTRACT)
        return __builtin_sub_overflow(a, b, result);
    if (operation == OPERATION_MULTIPLY)
        return __builtin_mul_overflow(a, b, result);
    if (operation == OPERATION_POWER)
        return power_overflows(a, b, result);
    if (b == 0 || (a == INT64_MIN && b == -1))
        return true;

    /* Python rounds quotients down, where C rounds them towards zero. */
    bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
    *result = operation == OPERATION_MODULO ? a % b + (rounded_up ? b : 0) : a / b - rounded_up;
    return false;
}

static double operate_on_reals(enum operation operation, double a, double b)
{
    switch (operation) {
    case OPERATION_ADD:
        return a + b;
    case OPERATION_SUBTRACT:
        return a - b;
    case OPERATION_MULTIPLY:
        return a * b;
    case OPERATION_DIVIDE:
        return a / b;
    case OPERATION_POWER:
        return pow(a, b);
    default:
        break;
    }
    double remainder = fmod(a, b);
    if (remainder != 0 && (remainder < 0) != (b < 0))
        remainder += b;
    return operation == OPERATION_MODULO ? copysign(remainder, b) : round((a - remainder) / b);
}

static struct value calculate(struct workspace *space, enum operation operation, struct value left,
                              struct value right)
{
    double a = value_to_real(space, left);
    double b = value_to_real(space, right);
    if (b == 0 && (operation == OPERATION_DIVIDE || operation == OPERATION_FLOOR_DIVIDE ||
                   operation == OPERATION_MODULO))
        workspace_fail(space, "division by zero");

    if (!value_is_integral(left) || !value_is_integral(right) || operation == OPERATION_DIVIDE ||
        (operation == OPERATION_POWER && b < 0))
        return value_real(operate_on_reals(operation, a, b));
    int64_t result = 0;
    if (integers_overflow(operation, left.integer, right.integer, &result))
        workspace_lack(space, "an integer beyond 64 bits");
    return value_integer(result);
}

static struct text as_markup(struct workspace *space, struct value value)
{
    return value.is_markup ? value.text : text_escape_html(space, value_to_text(space, value));
}

static struct value add(struct workspace *space, struct value left, struct value right)
{
    if (left.is_markup || right.is_markup) {
        struct value sum = value_string(as_markup(space, left));
        text_append(space, &sum.text, as_markup(space, right));
        sum.is_markup = true;
        return sum;
    }
    if (left.kind == VALUE_STRING)
        text_append(space, &left.text, value_to_text(space, right));
    else if (!value_has_list(left))
        return calculate(space, OPERATION_ADD, left, right);
    else if (right.kind == left.kind)
        list_append_all(space, &left.list, right.list);
    else
        return value_reject(space, right, value_kind_name(left));
    return left;
}

static struct value repeat(struct workspace *space, struct value repeated, struct value times)
{
    int64_t count = value_to_integer(space, times);
    if (repeated.kind == VALUE_STRING)
        return value_string(text_repeat(space, repeated.text, count));
    struct list list = {0};
    for (int64_t i = 0; i < count && workspace_spend(space, 1); i++)
        list_append_all(space, &list, repeated.list);
    return value_list(repeated.kind, list);
}

static struct value multiply(struct workspace *space, struct value left, struct value right)
{
    if (left.kind == VALUE_STRING || value_has_list(left))
        return repeat(space, left, right);
    if (right.kind == VALUE_STRING || value_has_list(right))
        return repeat(space, right, left);
    return calculate(space, OPERATION_MULTIPLY, left, right);
}

static struct value concatenate(struct workspace *space, struct value left, struct value right)
{
    struct text text = value_print(space, left);
    text_append(space, &text, value_print(space, right));
    return value_string(text);
}

static bool contains(struct workspace *space, struct value container, struct value wanted)
{
    if (container.kind == VALUE_STRING)
        return text_find(space, container.text, value_to_text(space, wanted)) != TEXT_NOT_FOUND;
    struct list items = value_iterate(space, container);
    return list_find(space, items, wanted) < items.count;
}

struct value value_operate(struct workspace *space, enum operation operation, struct value left,
                           struct value right)
{
    switch (operation) {
    case OPERATION_ADD:
        return add(space, left, right);
    case OPERATION_MULTIPLY:
        return multiply(space, left, right);
    case OPERATION_CONCATENATE:
        return concatenate(space, left, right);
    case OPERATION_EQUAL:
        return value_boolean(value_equal(space, left, right));
    case OPERATION_NOT_EQUAL:
        return value_boolean(!value_equal(space, left, right));
    case OPERATION_LESS:
        return value_boolean(value_compare(space, left, right) < 0);
    case OPERATION_LESS_OR_EQUAL:
        return value_boolean(value_compare(space, left, right) <= 0);
    case OPERATION_GREATER:
        return value_boolean(value_compare(space, left, right) > 0);
    case OPERATION_GREATER_OR_EQUAL:
        return value_boolean(value_compare(space, left, right) >= 0);
    case OPERATION_IN:
        return value_boolean(contains(space, right, left));
    case OPERATION_NOT_IN:
        return value_boolean(!contains(space, right, left));
    default:
        if (operation == OPERATION_MODULO && left.kind == VALUE_STRING)
            return value_string(format_with_percent(space, left.text, right));
        return calculate(space, operation, left, right);
    }
}

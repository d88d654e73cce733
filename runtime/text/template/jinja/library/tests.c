/* The tests, as in `x is defined`. */
#include "runtime/text/template/jinja/library/builtins.h"
#include "runtime/text/template/jinja/library/operations.h"
#include "runtime/text/template/jinja/values/print.h"
#include "runtime/text/template/jinja/values/string_operations.h"

#define KIND(name) (1 << VALUE_##name)
/* Jinja asks only for a length and a subscript, which its undefined value has too. */
#define SEQUENCES (KIND(UNDEFINED) | KIND(STRING) | KIND(LIST) | KIND(TUPLE) | KIND(DICT))

static struct value is_of_kind(const struct call *call)
{
    return value_boolean(call->builtin->variant & (1 << call->subject.kind));
}

static struct value is_boolean_constant(const struct call *call)
{
    return value_boolean(call->subject.kind == VALUE_BOOLEAN &&
                         call->subject.integer == call->builtin->variant);
}

static struct value compare(const struct call *call)
{
    return value_operate(call->space, call->builtin->variant, call->subject,
                         call_required(call, 0));
}

static struct value is_same_as(const struct call *call)
{
    struct value other = call_required(call, 0);
    if (other.kind == VALUE_DICT && call->subject.kind == VALUE_DICT)
        return value_boolean(other.dict == call->subject.dict);
    return value_boolean(other.kind == call->subject.kind &&
                         value_equal(call->space, call->subject, other));
}

static struct value leaves_remainder(const struct call *call)
{
    struct value divisor = call->builtin->parameters[0] ? call_required(call, 0) : value_integer(2);
    struct value remainder = value_operate(call->space, OPERATION_MODULO, call->subject, divisor);
    return value_boolean(
        value_equal(call->space, remainder, value_integer(call->builtin->variant)));
}

static struct value is_in_case(const struct call *call)
{
    struct text text = value_print(call->space, call->subject);
    struct text lower = text_change_case(call->space, text, CASE_LOWER);
    struct text upper = text_change_case(call->space, text, CASE_UPPER);
    return value_boolean(!text_equal(lower, upper) &&
                         text_equal(text, call->builtin->variant == CASE_LOWER ? lower : upper));
}

const struct builtin jinja_tests[] = {
    {"boolean", is_of_kind, .variant = KIND(BOOLEAN)},
    {"callable", is_of_kind, .variant = KIND(UNDEFINED) | KIND(MACRO) | KIND(FUNCTION)},
    {"defined", is_of_kind, .variant = ~KIND(UNDEFINED)},
    {"float", is_of_kind, .variant = KIND(REAL)},
    {"integer", is_of_kind, .variant = KIND(INTEGER)},
    {"iterable", is_of_kind, .variant = SEQUENCES | KIND(GENERATOR)},
    {"mapping", is_of_kind, .variant = KIND(DICT)},
    {"none", is_of_kind, .variant = KIND(NONE)},
    {"number", is_of_kind, .variant = KIND(BOOLEAN) | KIND(INTEGER) | KIND(REAL)},
    {"sequence", is_of_kind, .variant = SEQUENCES},
    {"string", is_of_kind, .variant = KIND(STRING)},
    {"undefined", is_of_kind, .variant = KIND(UNDEFINED)},

    {"false", is_boolean_constant, .variant = false},
    {"true", is_boolean_constant, .variant = true},
    {"sameas", is_same_as, .parameters = {"other"}},
    {"divisibleby", leaves_remainder, {"num"}, .variant = 0},
    {"even", leaves_remainder, .variant = 0},
    {"odd", leaves_remainder, .variant = 1},
    {"lower", is_in_case, .variant = CASE_LOWER},
    {"upper", is_in_case, .variant = CASE_UPPER},

    {"in", compare, {"seq"}, .variant = OPERATION_IN},
    {"==", compare, {"other"}, .variant = OPERATION_EQUAL},
    {"eq", compare, {"other"}, .variant = OPERATION_EQUAL},
    {"equalto", compare, {"other"}, .variant = OPERATION_EQUAL},
    {"!=", compare, {"other"}, .variant = OPERATION_NOT_EQUAL},
    {"ne", compare, {"other"}, .variant = OPERATION_NOT_EQUAL},
    {"<", compare, {"other"}, .variant = OPERATION_LESS},
    {"lt", compare, {"other"}, .variant = OPERATION_LESS},
    {"lessthan", compare, {"other"}, .variant = OPERATION_LESS},
    {"<=", compare, {"other"}, .variant = OPERATION_LESS_OR_EQUAL},
    {"le", compare, {"other"}, .variant = OPERATION_LESS_OR_EQUAL},
    {">", compare, {"other"}, .variant = OPERATION_GREATER},
    {"gt", compare, {"other"}, .variant = OPERATION_GREATER},
    {"greaterthan", compare, {"other"}, .variant = OPERATION_GREATER},
    {">=", compare, {"other"}, .variant = OPERATION_GREATER_OR_EQUAL},
    {"ge", compare, {"other"}, .variant = OPERATION_GREATER_OR_EQUAL},
    {0},
};

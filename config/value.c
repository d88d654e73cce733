#include "config/value.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/json.h"
#include "config/spelling.h"

/* The first letters are vLLM's: lower case for powers of 1000, upper case for powers of 1024. */
static const struct {
    const char *suffix;
    double factor;
} units[] = {
    {"", 1},         {"k", 1e3},      {"m", 1e6},      {"g", 1e9},  {"K", 0x1p10},
    {"M", 0x1p20},   {"G", 0x1p30},   {"kB", 1e3},     {"MB", 1e6}, {"GB", 1e9},
    {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30},
};

static const char hidden_secret[] = "(hidden)";

static const struct choice truths[] = {
    {"true", 1}, {"false", 0}, {"yes", 1}, {"no", 0}, {"on", 1}, {"off", 0},
    {"y", 1},    {"n", 0},     {"1", 1},   {"0", 0},  {NULL, 0},
};

static enum option_kind item_kind(const struct option_spec *option)
{
    switch (option->kind) {
    case OPTION_COUNT_LIST:
        return OPTION_COUNT;
    case OPTION_REAL_LIST:
        return OPTION_REAL;
    case OPTION_TEXT_LIST:
        return OPTION_TEXT;
    default:
        return option->kind;
    }
}

size_t value_size(const struct option_spec *option)
{
    static const size_t sizes[] = {
        [OPTION_FLAG] = sizeof(bool),       [OPTION_TOGGLE] = sizeof(enum toggle),
        [OPTION_CHOICE] = sizeof(uint32_t), [OPTION_COUNT] = sizeof(uint32_t),
        [OPTION_SIZE] = sizeof(uint64_t),   [OPTION_INTEGER] = sizeof(int64_t),
        [OPTION_REAL] = sizeof(double),     [OPTION_TEXT] = sizeof(const char *),
    };
    return sizes[item_kind(option)];
}

static const struct choice *choice_find(const struct choice *choices, const char *text)
{
    for (; choices->word; choices++) {
        if (spelling_equal(text, choices->word))
            return choices;
    }
    return NULL;
}

bool value_parse_truth(const char *text, bool *truth, struct error *err)
{
    const struct choice *choice = choice_find(truths, text);
    if (!choice)
        return error_set(err, ERROR_INVALID, "\"%s\" is neither true nor false", text);
    *truth = choice->value;
    return true;
}

static bool parse_toggle(const char *text, enum toggle *toggle, struct error *err)
{
    bool truth;
    if (!value_parse_truth(text, &truth, err))
        return false;
    *toggle = truth ? TOGGLE_ON : TOGGLE_OFF;
    return true;
}

static bool parse_choice(const struct option_spec *option, const char *text, uint32_t *value,
                         struct error *err)
{
    const struct choice *choice = choice_find(option->choices, text);
    if (choice) {
        *value = choice->value;
        return true;
    }
    struct suggestion suggestion = {.typed = text};
    for (choice = option->choices; choice->word; choice++)
        suggestion_consider(&suggestion, choice->word);
    SCOPED_BUFFER words = {0};
    option_write_words(&words, option, ", ");
    if (suggestion.nearest)
        buffer_printf(&words, "; did you mean %s?", suggestion.nearest);
    if (option->otherwise)
        buffer_printf(&words, " (%s)", option->otherwise);
    return error_set(err, ERROR_INVALID, "\"%s\" is not one of %s", text, buffer_string(&words));
}

static bool parse_text(const struct option_spec *option, const char *text, const char **value,
                       struct error *err)
{
    if (!*text)
        return error_set(err, ERROR_INVALID, "the value is empty");
    if (option->secret && strcmp(text, hidden_secret) == 0)
        return error_set(err, ERROR_INVALID, "%s is what --check-config prints for a key", text);
    *value = text;
    return true;
}

/* Decimal digits, which underscores may group, and a unit. A long double holds any int64_t. */
static bool read_number(const char *text, long double *number)
{
    char digits[64];
    size_t length = 0;
    for (; *text && strchr("0123456789+-.eE_", *text); text++) {
        if (length == sizeof digits - 1)
            return false;
        if (*text != '_')
            digits[length++] = *text;
    }
    digits[length] = '\0';

    char *end;
    *number = strtold(digits, &end);
    if (end == digits || *end)
        return false;
    text += strspn(text, " ");
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcmp(text, units[i].suffix) == 0) {
            *number *= units[i].factor;
            return true;
        }
    }
    return false;
}

static long double maximum_of(const struct option_spec *option)
{
    if (option->maximum != 0)
        return option->maximum;
    return item_kind(option) == OPTION_COUNT ? INT32_MAX : INT64_MAX;
}

static bool refuse_number(const struct option_spec *option, const char *text, struct error *err)
{
    SCOPED_BUFFER expected = {0};
    buffer_append_string(&expected,
                         item_kind(option) == OPTION_REAL ? "a number" : "a whole number");
    if (option->maximum != 0 || item_kind(option) == OPTION_COUNT)
        buffer_printf(&expected, " from %.10g to %.10Lg", option->minimum, maximum_of(option));
    else if (option->minimum > (double)INT64_MIN)
        buffer_printf(&expected, " of at least %.10g", option->minimum);
    if (option->word)
        buffer_printf(&expected, ", or %s", option->word);
    if (strchr(text, ','))
        buffer_append_string(&expected, "; write it without a comma");
    return error_set(err, ERROR_INVALID, "\"%s\" is not %s", text, buffer_string(&expected));
}

static bool read_number_in_range(const struct option_spec *option, const char *text,
                                 long double *number)
{
    /* vLLM writes -1 for "auto". */
    if (option->word && (spelling_equal(text, option->word) || strcmp(text, "-1") == 0)) {
        *number = option->word_value;
        return true;
    }
    if (!read_number(text, number))
        return false;
    if (item_kind(option) == OPTION_REAL) {
        *number = (double)*number;
    } else {
        if (fabsl(*number - roundl(*number)) > 1e-9) /* 25.6k is whole, but not in binary. */
            return false;
        *number = roundl(*number);
    }
    return *number >= option->minimum && *number <= maximum_of(option);
}

static bool parse_number(const struct option_spec *option, const char *text, void *value,
                         struct error *err)
{
    long double number;
    if (!read_number_in_range(option, text, &number))
        return refuse_number(option, text, err);
    if (item_kind(option) == OPTION_COUNT)
        *(uint32_t *)value = (uint32_t)number;
    else if (item_kind(option) == OPTION_REAL)
        *(double *)value = (double)number;
    else
        *(int64_t *)value = (int64_t)number;
    return true;
}

bool value_parse(const struct option_spec *option, const char *text, void *value, struct error *err)
{
    switch (item_kind(option)) {
    case OPTION_FLAG:
        return value_parse_truth(text, value, err);
    case OPTION_TOGGLE:
        return parse_toggle(text, value, err);
    case OPTION_CHOICE:
        return parse_choice(option, text, value, err);
    case OPTION_TEXT:
        return parse_text(option, text, value, err);
    default:
        return parse_number(option, text, value, err);
    }
}

static void write_number(struct buffer *out, const struct option_spec *option, long double number)
{
    if (option->word && number == option->word_value)
        buffer_append_string(out, option->word);
    else if (item_kind(option) == OPTION_REAL)
        buffer_printf(out, "%.15Lg", number);
    else
        buffer_printf(out, "%.0Lf", number);
}

static void write_text(struct buffer *out, const struct option_spec *option, const char *text)
{
    if (!text)
        buffer_append_string(out, "null");
    else if (option->secret)
        buffer_append_string(out, hidden_secret);
    else
        json_write_string(out, text, strlen(text));
}

void value_write(struct buffer *out, const struct option_spec *option, const void *value)
{
    static const char *const toggles[] = {"null", [TOGGLE_ON] = "true", [TOGGLE_OFF] = "false"};
    switch (item_kind(option)) {
    case OPTION_FLAG:
        buffer_append_string(out, choice_name(truths, *(const bool *)value));
        break;
    case OPTION_TOGGLE:
        buffer_append_string(out, toggles[*(const enum toggle *)value]);
        break;
    case OPTION_CHOICE:
        buffer_append_string(out, choice_name(option->choices, *(const uint32_t *)value));
        break;
    case OPTION_TEXT:
        write_text(out, option, *(const char *const *)value);
        break;
    case OPTION_COUNT:
        write_number(out, option, *(const uint32_t *)value);
        break;
    case OPTION_REAL:
        write_number(out, option, *(const double *)value);
        break;
    default:
        write_number(out, option, *(const int64_t *)value);
    }
}

void values_set_defaults(const struct command *command, void *values)
{
    memset(values, 0, command->values_size);
    for (const struct option_spec *option = command->options; option->name; option++) {
        struct error err;
        if (option->initial &&
            !value_parse(option, option->initial, (char *)values + option->offset, &err)) {
            log_error("the default of --%s is wrong: %s", option->name, err.message);
            abort();
        }
    }
}

#include "runtime/text/grammar/schema/number.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "runtime/text/grammar/terms/regex.h"

#define WHOLE "(0|[1-9]\\d*)"
#define FRACTION "(\\.\\d+)?"

enum {
    LONGEST_DECIMAL = 2 * DBL_MAX_10_EXP,
    MOST_MODULUS_DIGITS = 9,
    /* Python writes an exponent outside these. */
    LEAST_PLAIN_EXPONENT = -4,
    MOST_PLAIN_EXPONENT = 15,
};

/* d.ddd times ten to the exponent, without trailing zeros. Zero has no digits. */
struct decimal {
    bool negative;
    int exponent;
    int digit_count;
    char digits[LONGEST_DECIMAL];
};

/* Reads what printf makes of %lld, %.0f or %e. */
static struct decimal parse_decimal(const char *text)
{
    struct decimal number = {.negative = text[0] == '-'};
    text += number.negative;
    number.exponent = (int)strspn(text, "0123456789") - 1;
    for (; *text && *text != 'e'; text++)
        if (*text != '.')
            number.digits[number.digit_count++] = *text;
    if (*text)
        number.exponent += (int)strtol(text + 1, NULL, 10);
    while (number.digit_count > 0 && number.digits[number.digit_count - 1] == '0')
        number.digit_count--;
    number.negative &= number.digit_count > 0;
    return number;
}

static struct decimal decimal_of_integer(long long value)
{
    char text[32];
    (void)snprintf(text, sizeof text, "%lld", value);
    return parse_decimal(text);
}

/* The fewest digits that read back as `value`. */
static struct decimal shortest_decimal(struct terms *terms, double value)
{
    char text[32];
    for (int precision = 0; precision < DBL_DECIMAL_DIG; precision++) {
        budget_spend(terms->budget, 16);
        (void)snprintf(text, sizeof text, "%.*e", precision, value);
        if (strtod(text, NULL) == value)
            break;
    }
    return parse_decimal(text);
}

static struct decimal decimal_of(struct terms *terms, const json_t *value)
{
    return json_is_integer(value) ? decimal_of_integer(json_integer_value(value))
                                  : shortest_decimal(terms, json_number_value(value));
}

/* The digit that counts ten to the `power`. */
static char digit_at(const struct decimal *number, int power)
{
    int index = number->exponent - power;
    return index >= 0 && index < number->digit_count ? number->digits[index] : '0';
}

static int last_power(const struct decimal *number)
{
    return number->exponent - number->digit_count + 1;
}

/* Exponents stop at 307, the last at which every mantissa from 1 to 10 is a finite double. */
uint32_t number_shape(struct terms *terms, enum number_shape shape)
{
    static const char *const patterns[] = {
        [SHAPE_INTEGER] = "0|-?[1-9]\\d*",
        [SHAPE_ANY] = "-?" WHOLE FRACTION "([eE](-\\d{1,3}|\\+?([0-2]?\\d?\\d|30[0-7])))?",
        [SHAPE_BOUNDED] =
            "-?(" WHOLE FRACTION "|[1-9](\\.\\d{1,16})?"
            "e(-(0[5-9]|[1-9]\\d|[1-3]\\d\\d)|\\+(1[6-9]|[2-9]\\d|[12]\\d\\d|30[0-7])))",
        [SHAPE_PLAIN] = "-?" WHOLE FRACTION,
    };
    return regex_of(terms, patterns[shape]);
}

/* Digits, a point among them, that are below the bound's when both start at `first_power`. */
static uint32_t digits_below(struct terms *terms, const struct decimal *bound, int first_power,
                             bool or_equal)
{
    uint32_t point = regex_of(terms, "\\.?");
    uint32_t any_digits = regex_of(terms, "[\\d.]*");
    uint32_t rest = or_equal ? regex_of(terms, "[0.]*") : TERM_NOTHING;
    for (int power = last_power(bound); power <= first_power; power++) {
        uint32_t digit = (uint32_t)digit_at(bound, power);
        uint32_t lower = term_concat(terms, term_range(terms, '0', digit - 1), any_digits);
        uint32_t same = term_concat(terms, term_range(terms, digit, digit), rest);
        rest = term_or(terms, TERM_EMPTY, term_concat(terms, point, term_or(terms, lower, same)));
    }
    return rest;
}

static uint32_t with_whole_digits(struct terms *terms, uint32_t least, uint32_t most)
{
    return term_concat(terms, term_repeat(terms, term_range(terms, '0', '9'), least, most),
                       regex_of(terms, FRACTION));
}

/* Unsigned numbers without an exponent that are below the bound's magnitude. */
static uint32_t plain_below(struct terms *terms, const struct decimal *bound, bool or_equal)
{
    int first_power = MAX(bound->exponent, 0);
    uint32_t length = (uint32_t)first_power + 1;
    uint32_t as_long = term_and(terms, with_whole_digits(terms, length, length),
                                digits_below(terms, bound, first_power, or_equal));
    return term_or(terms, with_whole_digits(terms, 1, length - 1), as_long);
}

/* Signed exponents, which may have leading zeros. */
static uint32_t exponent_below(struct terms *terms, int exponent)
{
    struct decimal size = decimal_of_integer(exponent);
    uint32_t nearer_zero =
        term_concat(terms, regex_of(terms, "0*"), plain_below(terms, &size, size.negative));
    if (size.negative)
        return term_concat(terms, regex_of(terms, "-"), term_not(terms, nearer_zero));
    return term_or(terms, regex_of(terms, "-\\d+"),
                   term_concat(terms, regex_of(terms, "\\+"), nearer_zero));
}

static uint32_t exponent_text(struct terms *terms, int exponent)
{
    char text[16];
    return term_literal(terms, text, (size_t)snprintf(text, sizeof text, "e%+03d", exponent));
}

static uint32_t magnitude_below(struct terms *terms, const struct decimal *bound, bool or_equal)
{
    uint32_t plain = plain_below(terms, bound, or_equal);
    if (bound->digit_count == 0)
        return plain;
    uint32_t lower_exponent =
        term_concat(terms, regex_of(terms, "[\\d.]+e"), exponent_below(terms, bound->exponent));
    uint32_t same_exponent =
        term_concat(terms, digits_below(terms, bound, bound->exponent, or_equal),
                    exponent_text(terms, bound->exponent));
    return term_or(terms, plain, term_or(terms, lower_exponent, same_exponent));
}

/* The decimal to compare texts with. May turn an exclusive bound into an inclusive one. */
static struct decimal effective_bound(struct terms *terms, struct number_bound *bound,
                                      bool integers_only)
{
    double value = json_number_value(bound->value);
    if (integers_only && json_is_real(bound->value) && value == floor(value)) {
        char every_digit[LONGEST_DECIMAL];
        (void)snprintf(every_digit, sizeof every_digit, "%.0f", value);
        return parse_decimal(every_digit);
    }
    double inside = nextafter(value, bound->is_upper ? -DBL_MAX : DBL_MAX);
    if (integers_only || !bound->is_exclusive || inside == value)
        return decimal_of(terms, bound->value);
    /* 0.99999999999999999 is below 1, but is read as 1. */
    bound->is_exclusive = false;
    return shortest_decimal(terms, inside);
}

uint32_t number_within(struct terms *terms, struct number_bound bound, bool integers_only)
{
    struct decimal limit = effective_bound(terms, &bound, integers_only);
    bool caps_magnitude = bound.is_upper != limit.negative;
    uint32_t below = magnitude_below(terms, &limit, caps_magnitude != bound.is_exclusive);
    uint32_t same_sign = caps_magnitude ? below : term_not(terms, below);
    uint32_t other_sign = caps_magnitude ? TERM_ANYTHING : TERM_NOTHING;

    uint32_t positive =
        term_concat(terms, regex_of(terms, "(?!-)"), limit.negative ? other_sign : same_sign);
    uint32_t negative =
        term_concat(terms, regex_of(terms, "-"), limit.negative ? same_sign : other_sign);
    return term_or(terms, positive, negative);
}

uint32_t number_multiple_of(struct terms *terms, const json_t *factor)
{
    struct decimal step = decimal_of(terms, factor);
    if (step.negative || step.digit_count == 0)
        budget_fail(terms->budget, ERROR_INVALID, "`multipleOf` must be above 0");
    if (step.digit_count > MOST_MODULUS_DIGITS)
        budget_fail(terms->budget, ERROR_UNSUPPORTED,
                    "a `multipleOf` with so many digits cannot be enforced");
    if (terms->budget->failed)
        return TERM_NOTHING;

    int power = last_power(&step);
    struct multiple multiple = {.places = (uint32_t)MAX(-power, 0)};
    for (int i = 0; i < step.digit_count; i++)
        multiple.modulus = multiple.modulus * 10 + (uint32_t)(step.digits[i] - '0');
    uint32_t digits = term_multiple(terms, multiple);
    if (power >= 0) {
        uint32_t zero = term_range(terms, '0', '0');
        uint32_t zeros = term_repeat(terms, zero, (uint32_t)power, (uint32_t)power);
        digits = term_concat(terms, term_or(terms, zero, term_concat(terms, digits, zeros)),
                             regex_of(terms, "(\\.0+)?"));
    }
    return term_concat(terms, regex_of(terms, "-?"), digits);
}

/* The digits from one power of ten down to another, with the point after `point_power`. */
static uint32_t spell(struct terms *terms, const struct decimal *number, int first_power,
                      int point_power, int final_power)
{
    char text[LONGEST_DECIMAL];
    size_t length = 0;
    if (number->negative)
        text[length++] = '-';
    for (int power = first_power; power >= final_power; power--) {
        if (power == point_power - 1)
            text[length++] = '.';
        text[length++] = digit_at(number, power);
    }
    return term_literal(terms, text, length);
}

static uint32_t spell_plain(struct terms *terms, const struct decimal *number)
{
    int final_power = last_power(number);
    uint32_t plain = spell(terms, number, MAX(number->exponent, 0), 0, MIN(final_power, 0));
    return final_power < 0 ? plain : term_concat(terms, plain, regex_of(terms, "(\\.0)?"));
}

uint32_t number_equal_to(struct terms *terms, const json_t *value, enum number_shape shape)
{
    struct decimal number = decimal_of(terms, value);
    int exponent = number.exponent;
    if (json_is_integer(value))
        return spell(terms, &number, exponent, 0, 0);
    if (exponent >= LEAST_PLAIN_EXPONENT && exponent <= MOST_PLAIN_EXPONENT)
        return spell_plain(terms, &number);

    /* A double beyond 64 bits may be a longer integer that lost digits when the schema was read. */
    double real = json_real_value(value);
    bool takes_exponent = shape == SHAPE_ANY || shape == SHAPE_BOUNDED;
    if (takes_exponent ? exponent >= DBL_MAX_10_EXP : fabs(real) >= 0x1p63) {
        terms->omits_large_number = true;
        return TERM_NOTHING;
    }
    if (takes_exponent)
        return term_concat(terms, spell(terms, &number, exponent, exponent, last_power(&number)),
                           exponent_text(terms, exponent));
    /* Without a point, the text is read as an integer, so every digit must be the double's. */
    if (exponent > 0)
        number = decimal_of_integer((long long)real);
    return spell_plain(terms, &number);
}

#include "runtime/text/grammar/schema/scalars.h"

#include "base/arithmetic.h"
#include "runtime/text/grammar/schema/formats.h"
#include "runtime/text/grammar/schema/loosening.h"
#include "runtime/text/grammar/schema/number.h"
#include "runtime/text/grammar/terms/regex.h"

static uint32_t spell_value(struct terms *terms, const json_t *value, enum number_shape shape)
{
    if (json_is_string(value))
        return term_literal(terms, json_string_value(value), json_string_length(value));
    if (json_is_number(value))
        return number_equal_to(terms, value, shape);
    if (json_is_null(value))
        return regex_of(terms, "null");
    return regex_of(terms, json_is_true(value) ? "true" : "false");
}

static uint32_t listed_values(struct terms *terms, const json_t *values, unsigned types,
                              enum number_shape shape)
{
    if (!values)
        return TERM_ANYTHING;
    SCOPED_WORDS options = {0};
    for (size_t i = 0; i < json_array_size(values) && !terms->budget->failed; i++) {
        const json_t *value = json_array_get(values, i);
        if (type_of_value(value) & types && !json_is_nan(value))
            words_push(terms->budget, &options, spell_value(terms, value, shape));
    }
    return term_or_all(terms, &options);
}

static void apply_format(struct terms *terms, const json_t *schema,
                         struct string_constraint *string)
{
    const struct string_format *format = string_format_find(json_member(schema, "format"));
    if (!format)
        return;
    string->term = term_and(terms, string->term, regex_of(terms, format->pattern));
    if (format->max_length > 0)
        string->max_length = MIN(string->max_length, format->max_length);
}

struct string_constraint strings_of(struct terms *terms, const struct conjunction *branch,
                                    const json_t *values)
{
    uint32_t long_enough = term_any_text(terms, conjunction_least(branch, "minLength"), UNBOUNDED);
    struct string_constraint string = {
        .term = term_and(terms, long_enough, listed_values(terms, values, TYPE_STRING, SHAPE_ANY)),
        .max_length = conjunction_most(branch, "maxLength"),
    };
    for (size_t i = 0; i < branch->count && string.term != TERM_NOTHING; i++) {
        apply_format(terms, branch->schemas[i], &string);
        const json_t *pattern = json_member(branch->schemas[i], "pattern");
        const char *text = json_string_value(pattern);
        size_t length = json_string_length(pattern);
        if (pattern && !pattern_is_dropped(terms, text, length))
            string.term = term_and(terms, string.term, regex_found(terms, text, length));
    }
    return string;
}

/* Draft 4 wrote an exclusive bound as the plain one and a flag. */
static uint32_t within_bounds(struct terms *terms, const json_t *schema, bool is_upper,
                              bool integers_only)
{
    const json_t *plain = json_member(schema, is_upper ? "maximum" : "minimum");
    const json_t *exclusive =
        json_member(schema, is_upper ? "exclusiveMaximum" : "exclusiveMinimum");
    const struct number_bound bounds[] = {{plain, is_upper, json_is_true(exclusive)},
                                          {exclusive, is_upper, true}};
    uint32_t term = TERM_ANYTHING;
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        if (json_is_number(bounds[i].value))
            term = term_and(terms, term, number_within(terms, bounds[i], integers_only));
    return term;
}

/* OpenAPI's formats for integers are bounds. Its others, such as `double`, ask nothing. */
static uint32_t within_format(struct terms *terms, const json_t *format, bool integers_only)
{
    bool is_narrow = json_string_is(format, "int32");
    if (!is_narrow && !json_string_is(format, "int64"))
        return TERM_ANYTHING;
    json_int_t most = is_narrow ? INT32_MAX : INT64_MAX;
    SCOPED_JSON *bounds = json_pack("{s:I, s:I}", "minimum", -most - 1, "maximum", most);
    if (!bounds)
        budget_fail_memory(terms->budget);
    uint32_t lower = within_bounds(terms, bounds, false, integers_only);
    return term_and(terms, lower, within_bounds(terms, bounds, true, integers_only));
}

/* Also gives the shape that they are written in. */
static uint32_t numbers_of(struct terms *terms, const struct conjunction *branch,
                           bool integers_only, enum number_shape *shape)
{
    uint32_t bounds = TERM_ANYTHING;
    uint32_t multiples = TERM_ANYTHING;
    for (size_t i = 0; i < branch->count; i++) {
        const json_t *schema = branch->schemas[i];
        const json_t *format = json_member(schema, "format");
        bounds = term_and(terms, bounds, within_bounds(terms, schema, false, integers_only));
        bounds = term_and(terms, bounds, within_bounds(terms, schema, true, integers_only));
        bounds = term_and(terms, bounds, within_format(terms, format, integers_only));
        const json_t *factor = json_member(schema, "multipleOf");
        if (factor)
            multiples = term_and(terms, multiples, number_multiple_of(terms, factor));
    }
    if (integers_only)
        *shape = SHAPE_INTEGER;
    else if (multiples != TERM_ANYTHING)
        *shape = SHAPE_PLAIN;
    else if (bounds != TERM_ANYTHING)
        *shape = SHAPE_BOUNDED;
    else
        *shape = SHAPE_ANY;
    return term_and(terms, number_shape(terms, *shape), term_and(terms, bounds, multiples));
}

uint32_t bare_values_of(struct terms *terms, const struct conjunction *branch, const json_t *values,
                        unsigned types)
{
    uint32_t term = TERM_NOTHING;
    enum number_shape shape = SHAPE_ANY;
    if (types & TYPE_NUMBER)
        term = numbers_of(terms, branch, !(types & TYPE_FRACTION), &shape);
    if (types & TYPE_BOOLEAN)
        term = term_or(terms, term, regex_of(terms, "true|false"));
    if (types & TYPE_NULL)
        term = term_or(terms, term, regex_of(terms, "null"));
    return term_and(terms, term,
                    listed_values(terms, values, TYPE_NUMBER | TYPE_BOOLEAN | TYPE_NULL, shape));
}

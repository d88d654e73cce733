#include "runtime/text/grammar/schema/keywords.h"

#include <math.h>
#include <string.h>

#include "base/arithmetic.h"

enum {
    A_SCHEMA = TYPE_OBJECT | TYPE_BOOLEAN,
    A_COUNT = TYPE_INTEGER,
    STEPS_PER_KEY = 8,
};

struct keyword {
    const char *name;
    unsigned holds;
    bool only_points;     /* At other schemas for the same value. */
    unsigned refused_for; /* The types of value for which we cannot enforce it. */
};

static const struct keyword keywords[] = {
    {"$ref", .holds = TYPE_STRING, .only_points = true},
    {"allOf", .holds = TYPE_ARRAY, .only_points = true},
    {"anyOf", .holds = TYPE_ARRAY, .only_points = true},
    {"oneOf", .holds = TYPE_ARRAY, .only_points = true},
    {"type", .holds = TYPE_STRING | TYPE_ARRAY},
    {"const", .holds = TYPE_ANY},
    {"enum", .holds = TYPE_ARRAY},

    {"minimum", .holds = TYPE_NUMBER},
    {"maximum", .holds = TYPE_NUMBER},
    {"exclusiveMinimum", .holds = TYPE_NUMBER | TYPE_BOOLEAN},
    {"exclusiveMaximum", .holds = TYPE_NUMBER | TYPE_BOOLEAN},
    {"multipleOf", .holds = TYPE_NUMBER},

    {"minLength", .holds = A_COUNT},
    {"maxLength", .holds = A_COUNT},
    {"pattern", .holds = TYPE_STRING},
    {"format", .holds = TYPE_STRING},

    {"items", .holds = A_SCHEMA | TYPE_ARRAY},
    {"prefixItems", .holds = TYPE_ARRAY},
    {"additionalItems", .holds = A_SCHEMA},
    {"minItems", .holds = A_COUNT},
    {"maxItems", .holds = A_COUNT},

    {"properties", .holds = TYPE_OBJECT},
    {"patternProperties", .holds = TYPE_OBJECT},
    {"additionalProperties", .holds = A_SCHEMA},
    {"propertyNames", .holds = A_SCHEMA},
    {"required", .holds = TYPE_ARRAY},
    {"minProperties", .holds = A_COUNT},
    {"maxProperties", .holds = A_COUNT},

    {"not", .holds = A_SCHEMA, .refused_for = TYPE_ANY},
    {"if", .holds = A_SCHEMA, .refused_for = TYPE_ANY},
    {"$dynamicRef", .holds = TYPE_STRING, .refused_for = TYPE_ANY},
    {"$recursiveRef", .holds = TYPE_STRING, .refused_for = TYPE_ANY},
    {"uniqueItems", .holds = TYPE_BOOLEAN, .refused_for = TYPE_ARRAY},
    {"contains", .holds = A_SCHEMA, .refused_for = TYPE_ARRAY},
    {"unevaluatedItems", .holds = A_SCHEMA, .refused_for = TYPE_ARRAY},
    {"dependencies", .holds = TYPE_OBJECT, .refused_for = TYPE_OBJECT},
    {"dependentRequired", .holds = TYPE_OBJECT, .refused_for = TYPE_OBJECT},
    {"dependentSchemas", .holds = TYPE_OBJECT, .refused_for = TYPE_OBJECT},
    {"unevaluatedProperties", .holds = A_SCHEMA, .refused_for = TYPE_OBJECT},
};

unsigned type_of_value(const json_t *value)
{
    static const unsigned types[] = {
        [JSON_OBJECT] = TYPE_OBJECT,   [JSON_ARRAY] = TYPE_ARRAY,   [JSON_STRING] = TYPE_STRING,
        [JSON_INTEGER] = TYPE_INTEGER, [JSON_REAL] = TYPE_FRACTION, [JSON_TRUE] = TYPE_BOOLEAN,
        [JSON_FALSE] = TYPE_BOOLEAN,   [JSON_NULL] = TYPE_NULL,
    };
    if (json_is_real(value) && json_real_value(value) == floor(json_real_value(value)))
        return TYPE_INTEGER;
    return types[json_typeof(value)];
}

static unsigned type_named(struct budget *budget, const json_t *name)
{
    static const struct {
        const char *name;
        unsigned types;
    } names[] = {
        {"null", TYPE_NULL},     {"boolean", TYPE_BOOLEAN}, {"integer", TYPE_INTEGER},
        {"number", TYPE_NUMBER}, {"string", TYPE_STRING},   {"array", TYPE_ARRAY},
        {"object", TYPE_OBJECT},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (json_string_is(name, names[i].name))
            return names[i].types;
    budget_fail(budget, ERROR_INVALID, "`type` holds %.60s, which is no JSON type",
                json_is_string(name) ? json_string_value(name) : json_type_name(name));
    return 0;
}

unsigned types_of_schema(struct budget *budget, const json_t *schema)
{
    const json_t *type = json_member(schema, "type");
    if (!json_is_array(type))
        return type ? type_named(budget, type) : TYPE_ANY;
    unsigned types = 0;
    for (size_t i = 0; i < json_array_size(type) && budget_spend(budget, 2); i++)
        types |= type_named(budget, json_array_get(type, i));
    return types;
}

static const struct keyword *find_keyword(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (strcmp(name, keywords[i].name) == 0)
            return &keywords[i];
    return NULL;
}

bool keywords_check(struct budget *budget, const json_t *schema)
{
    if (!budget_spend(budget, STEPS_PER_KEY * json_object_size(schema)))
        return false;
    bool says_anything = false;
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)schema, name, value) {
        const struct keyword *keyword = find_keyword(name);
        if (!keyword || (json_is_absent(value) && keyword->holds != TYPE_ANY))
            continue;
        bool fits = keyword->holds & type_of_value(value) && !json_is_nan(value);
        if (keyword->holds == A_COUNT && (!fits || json_number_value(value) < 0))
            budget_fail(budget, ERROR_INVALID, "`%s` must be an integer of 0 or more", name);
        else if (!fits)
            budget_fail(budget, ERROR_INVALID, "`%s` cannot be %s", name, json_type_name(value));
        says_anything |= !keyword->only_points;
    }
    return says_anything;
}

static bool asks_nothing(const json_t *schema, const char *name, const json_t *value)
{
    if (strcmp(name, "uniqueItems") == 0)
        return json_is_false(value) || keyword_count(schema, "maxItems", UINT32_MAX) <= 1;
    return strncmp(name, "unevaluated", strlen("unevaluated")) == 0 && json_is_true(value);
}

void keywords_refuse_unenforceable(struct budget *budget, const json_t *schema, unsigned types)
{
    budget_spend(budget, STEPS_PER_KEY);
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        const char *name = keywords[i].name;
        const json_t *value = keywords[i].refused_for & types ? json_member(schema, name) : NULL;
        if (value && !asks_nothing(schema, name, value))
            budget_fail(budget, ERROR_UNSUPPORTED, "`%s` cannot be enforced", name);
    }
}

uint32_t keyword_count(const json_t *schema, const char *name, uint32_t otherwise)
{
    const json_t *count = json_member(schema, name);
    return count ? (uint32_t)fmin(json_number_value(count), UINT32_MAX) : otherwise;
}

/* A table is a list of two: an object from names to types, and the types of any other property. */
#include "runtime/text/grammar/schema/property_types.h"

#include "base/arithmetic.h"
#include "runtime/text/grammar/schema/document.h"

enum {
    MAX_DEPTH = 16,
    STEPS_PER_SCHEMA = 8,
    BYTES_PER_STEP = 32,
};

struct survey {
    const json_t *root;
    struct budget budget;
    json_t *names;
    bool lacks_memory;
};

/* What one schema's own keywords allow. */
struct question {
    unsigned (*ask)(struct survey *, const json_t *schema, const struct question *, int depth);
    const char *name; /* Of a property, or NULL for those that have none. */
    size_t length;
};

static const json_t *follow_reference(struct survey *survey, const json_t *schema)
{
    const json_t *reference = json_member(schema, "$ref");
    return json_is_string(reference) ? document_find(&survey->budget, survey->root, reference)
                                     : NULL;
}

/* Puts the question to the schema and to all that it points at. */
static unsigned combine(struct survey *survey, const json_t *schema,
                        const struct question *question, int depth)
{
    static const char *const choices[] = {"anyOf", "oneOf"};
    if (json_is_false(schema))
        return 0;
    if (!json_is_object(schema) || depth > MAX_DEPTH ||
        !budget_spend(&survey->budget, STEPS_PER_SCHEMA + question->length / BYTES_PER_STEP))
        return TYPE_ANY;

    unsigned types = question->ask(survey, schema, question, depth);
    types &= combine(survey, follow_reference(survey, schema), question, depth + 1);
    const json_t *parts = json_member(schema, "allOf");
    for (size_t i = 0; i < json_array_size(parts) && budget_spend(&survey->budget, 1); i++)
        types &= combine(survey, json_array_get(parts, i), question, depth + 1);
    for (size_t choice = 0; choice < COUNT_OF(choices); choice++) {
        const json_t *options = json_member(schema, choices[choice]);
        unsigned any = json_array_size(options) > 0 ? 0 : TYPE_ANY;
        for (size_t i = 0; i < json_array_size(options) && budget_spend(&survey->budget, 1); i++)
            any |= combine(survey, json_array_get(options, i), question, depth + 1);
        types &= any;
    }
    return survey->budget.failed ? TYPE_ANY : types;
}

static unsigned ask_own_types(struct survey *survey, const json_t *schema,
                              const struct question *question, int depth)
{
    (void)question, (void)depth;
    const json_t *constant = json_object_get(schema, "const");
    const json_t *list = json_member(schema, "enum");
    if (!budget_spend(&survey->budget,
                      json_array_size(list) + json_array_size(json_member(schema, "type"))))
        return TYPE_ANY;
    unsigned listed = json_array_size(list) > 0 ? 0 : TYPE_ANY;
    for (size_t i = 0; i < json_array_size(list); i++)
        listed |= type_of_value(json_array_get(list, i));

    struct budget apart = {.steps_left = SIZE_MAX}; /* A wrong `type` spoils only itself. */
    unsigned named = types_of_schema(&apart, schema);
    return (apart.failed ? TYPE_ANY : named) & listed &
           (constant ? type_of_value(constant) : TYPE_ANY);
}

static unsigned ask_property_types(struct survey *survey, const json_t *schema,
                                   const struct question *question, int depth)
{
    const json_t *property = NULL;
    if (!(ask_own_types(survey, schema, question, depth) & TYPE_OBJECT))
        return 0;
    if (question->name)
        property =
            json_object_getn(json_member(schema, "properties"), question->name, question->length);
    if (!property && !json_member(schema, "patternProperties"))
        property = json_member(schema, "additionalProperties");
    return combine(survey, property, &(struct question){.ask = ask_own_types}, depth);
}

static unsigned note_names(struct survey *survey, const json_t *schema,
                           const struct question *question, int depth)
{
    (void)question, (void)depth;
    const char *name;
    size_t length;
    json_t *property;
    json_object_keylen_foreach (json_member(schema, "properties"), name, length, property) {
        if (!budget_spend(&survey->budget, STEPS_PER_SCHEMA + length))
            break;
        survey->lacks_memory |=
            json_object_setn_new(survey->names, name, length, json_integer(TYPE_ANY)) != 0;
    }
    return TYPE_ANY;
}

/* A property that may not come at all is read like one that nobody has described. */
static unsigned types_of_property(struct survey *survey, const char *name, size_t length)
{
    const struct question question = {ask_property_types, name, length};
    unsigned types = combine(survey, survey->root, &question, 0);
    if (types & TYPE_NUMBER)
        types |= TYPE_NUMBER;
    return types != 0 ? types : TYPE_ANY;
}

json_t *property_types_new(const json_t *schema, size_t *steps_left)
{
    SCOPED_JSON *names = json_object();
    struct survey survey = {schema, {.steps_left = *steps_left, .when_spent = ""}, .names = names};
    combine(&survey, schema, &(struct question){.ask = note_names}, 0);
    const char *name;
    size_t length;
    json_t *types;
    json_object_keylen_foreach (names, name, length, types)
        json_integer_set(types, types_of_property(&survey, name, length));
    unsigned others = types_of_property(&survey, NULL, 0);
    *steps_left = survey.budget.steps_left;
    if (!names || survey.lacks_memory || survey.budget.error.code == ERROR_MEMORY)
        return NULL;
    return json_pack("[Oi]", names, (int)others);
}

json_t *property_types_names(const json_t *table)
{
    return json_array_get(table, 0);
}

unsigned property_types_of_others(const json_t *table)
{
    return table ? (unsigned)json_integer_value(json_array_get(table, 1)) : TYPE_ANY;
}

unsigned property_types_of(const json_t *table, const char *name, size_t length)
{
    const json_t *types = json_object_getn(property_types_names(table), name, length);
    return types ? (unsigned)json_integer_value(types) : property_types_of_others(table);
}

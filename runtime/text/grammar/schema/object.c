#include "runtime/text/grammar/schema/object.h"

#include <string.h>

#include "base/arithmetic.h"
#include "runtime/text/grammar/program/emit.h"
#include "runtime/text/grammar/schema/branches.h"
#include "runtime/text/grammar/schema/loosening.h"
#include "runtime/text/grammar/schema/property_types.h"
#include "runtime/text/grammar/schema/scalars.h"
#include "runtime/text/grammar/terms/derivative.h"
#include "runtime/text/grammar/terms/regex.h"

/* Each subset of the patterns is a kind of key with a rule of its own. */
enum {
    MAX_KEY_PATTERNS = 6
};

struct property {
    const char *name;
    size_t length;
    bool required;
};

struct object {
    struct schema_compiler *compiler;
    struct workshop *shop;
    const struct conjunction *branch;
    const struct argument_tags *tags; /* NULL unless it is written in tags, like the types. */
    const json_t *types;
    uint32_t allowed_keys; /* A term. */
    json_t *indexes;       /* From a name to its place in `properties`. */
    struct property *properties;
    size_t count;
    size_t capacity;
    size_t required_count;
    size_t required_end; /* One past the last required property. */
};

/* Adds the property if it is new. NULL if the budget fails. */
static struct property *find_property(struct object *object, const char *name, size_t length)
{
    struct budget *budget = &object->shop->budget;
    if (!budget_spend(budget, 16 + length) ||
        !BUDGET_RESERVE(budget, object->properties, object->capacity, object->count + 1))
        return NULL;
    const json_t *known = json_object_getn(object->indexes, name, length);
    if (known)
        return &object->properties[json_integer_value(known)];
    json_t *index = json_integer((json_int_t)object->count);
    if (json_object_setn_new(object->indexes, name, length, index) != 0)
        budget_fail_memory(budget);
    object->properties[object->count] = (struct property){name, length, false};
    return &object->properties[object->count++];
}

static void require_property(struct object *object, const json_t *name)
{
    if (!json_is_string(name))
        budget_fail(&object->shop->budget, ERROR_INVALID, "`required` must list strings");
    struct property *property =
        find_property(object, json_string_value(name), json_string_length(name));
    if (!property || property->required)
        return;
    property->required = true;
    object->required_count++;
}

static void gather_properties(struct object *object)
{
    const struct conjunction *branch = object->branch;
    for (size_t i = 0; i < branch->count; i++) {
        const char *name;
        size_t length;
        json_t *schema;
        json_object_keylen_foreach (json_member(branch->schemas[i], "properties"), name, length,
                                    schema)
            find_property(object, name, length);
    }
    for (size_t i = 0; i < branch->count; i++) {
        const json_t *names = json_member(branch->schemas[i], "required");
        for (size_t j = 0; j < json_array_size(names); j++)
            require_property(object, json_array_get(names, j));
    }
}

static int compare_names(const void *left, const void *right)
{
    const char *a = ((const struct property *)left)->name;
    const char *b = ((const struct property *)right)->name;
    return strcasecmp(a, b) != 0 ? strcasecmp(a, b) : strcmp(a, b);
}

/* From here on, `indexes` tells only which names there are. */
static void order_properties(struct object *object)
{
    if (object->compiler->notation->quote && object->count > 0)
        qsort(object->properties, object->count, sizeof *object->properties, compare_names);
    for (size_t i = 0; i < object->count; i++)
        if (object->properties[i].required)
            object->required_end = i + 1;
}

static void add_allowed_keys(void *context, const struct conjunction *branch)
{
    struct object *object = context;
    struct terms *terms = &object->shop->terms;
    if (!(conjunction_types(terms->budget, branch) & TYPE_STRING))
        return;
    conjunction_refuse_unenforceable(terms, branch, TYPE_STRING);
    SCOPED_JSON *values = conjunction_values(terms->budget, branch);
    struct string_constraint string = strings_of(terms, branch, values);
    uint32_t short_enough = term_any_text(terms, 0, string.max_length);
    object->allowed_keys =
        term_or(terms, object->allowed_keys, term_and(terms, string.term, short_enough));
}

static void find_allowed_keys(struct object *object)
{
    struct conjunction names = {0};
    for (size_t i = 0; i < object->branch->count; i++)
        conjunction_add(&object->shop->budget, &names,
                        json_member(object->branch->schemas[i], "propertyNames"));
    object->allowed_keys = TERM_NOTHING;
    visit_branches(&object->compiler->document, &names, add_allowed_keys, object);
}

static uint32_t emit_property_value(struct object *object, const struct conjunction *value,
                                    unsigned read_as, uint32_t next)
{
    return object->tags ? emit_tagged_value(object->compiler, value, read_as, next)
                        : emit_value(object->compiler, value, next);
}

static uint32_t emit_named(struct object *object, const struct property *property, uint32_t next)
{
    struct workshop *shop = object->shop;
    if (!term_matches(&shop->terms, object->allowed_keys, property->name, property->length) ||
        shop->budget.failed)
        return NODE_DEAD;
    struct conjunction value =
        conjunction_for_property(&shop->terms, object->branch, property->name, property->length);
    unsigned read_as = property_types_of(object->types, property->name, property->length);
    uint32_t node = emit_property_value(object, &value, read_as, next);
    if (shop->budget.failed)
        error_prefix(&shop->budget.error, "property `%.100s`", property->name);
    return emit_key(shop, object->compiler->notation, object->tags, property->name,
                    property->length, node);
}

static uint32_t unnamed_keys(struct object *object)
{
    struct terms *terms = &object->shop->terms;
    SCOPED_WORDS names = {0};
    for (size_t i = 0; i < object->count; i++)
        words_push(terms->budget, &names,
                   term_literal(terms, object->properties[i].name, object->properties[i].length));
    const char *name;
    size_t length;
    json_t *types;
    json_object_keylen_foreach (property_types_names(object->types), name, length, types)
        words_push(terms->budget, &names, term_literal(terms, name, length));
    return term_and(terms, object->allowed_keys, term_not(terms, term_or_all(terms, &names)));
}

/* The properties without a name of their own whose keys match just the patterns in `subset`. */
static uint32_t emit_unnamed_kind(struct object *object, unsigned subset, uint32_t next)
{
    struct workshop *shop = object->shop;
    struct conjunction value = {0};
    uint32_t keys = TERM_ANYTHING;
    for (size_t i = 0; i < object->branch->count; i++) {
        const json_t *schema = object->branch->schemas[i];
        const json_t *additional = json_member(schema, "additionalProperties");
        const char *pattern;
        size_t length;
        json_t *own;
        json_object_keylen_foreach (json_member(schema, "patternProperties"), pattern, length,
                                    own) {
            bool matches = subset & 1;
            subset >>= 1;
            if (!pattern_is_dropped(&shop->terms, pattern, length))
                keys = term_and(&shop->terms, keys,
                                matches ? regex_found(&shop->terms, pattern, length)
                                        : regex_not_found(&shop->terms, pattern, length));
            if (matches) {
                conjunction_add(&shop->budget, &value, own);
                additional = NULL;
            }
        }
        conjunction_add(&shop->budget, &value, additional);
    }
    uint32_t node =
        emit_property_value(object, &value, property_types_of_others(object->types), next);
    if (node == NODE_DEAD)
        return NODE_DEAD;
    keys = term_and(&shop->terms, keys, unnamed_keys(object));
    return emit_any_key(shop, object->compiler->notation, object->tags, keys, node);
}

/* A schema that lists properties and says nothing of others allows them, but is seldom meant to:
 * a model that may invent properties skips the optional ones, and often never stops. */
static bool invites_unnamed(const struct conjunction *branch)
{
    bool lists_properties = false;
    for (size_t i = 0; i < branch->count; i++) {
        const json_t *schema = branch->schemas[i];
        if (json_member(schema, "additionalProperties") || json_member(schema, "patternProperties"))
            return true;
        lists_properties |= json_member(schema, "properties") != NULL;
    }
    return !lists_properties;
}

/* Those that this branch does not name, but that will be read with types of their own. */
static uint32_t emit_named_elsewhere(struct object *object, uint32_t next)
{
    uint32_t node = NODE_DEAD;
    struct property property = {0};
    json_t *types;
    json_object_keylen_foreach (property_types_names(object->types), property.name, property.length,
                                types) {
        if (!budget_spend(&object->shop->budget, 4 + property.length))
            break;
        if (!json_object_getn(object->indexes, property.name, property.length))
            node = program_fork(&object->shop->program, node, emit_named(object, &property, next));
    }
    return node;
}

static uint32_t emit_any_property(struct object *object, uint32_t next)
{
    uint32_t node = emit_property_value(object, &(struct conjunction){0},
                                        property_types_of_others(object->types), next);
    return emit_any_key(object->shop, object->compiler->notation, object->tags,
                        unnamed_keys(object), node);
}

static uint32_t emit_unnamed(struct object *object, uint32_t next)
{
    struct workshop *shop = object->shop;
    size_t pattern_count = 0;
    for (size_t i = 0; i < object->branch->count; i++)
        pattern_count +=
            json_object_size(json_member(object->branch->schemas[i], "patternProperties"));
    if (pattern_count > MAX_KEY_PATTERNS && shop->terms.loosens)
        return emit_any_property(object, next);
    if (pattern_count > MAX_KEY_PATTERNS) {
        budget_fail(&shop->budget, ERROR_UNSUPPORTED,
                    "more than %d `patternProperties` cannot be enforced", MAX_KEY_PATTERNS);
        return NODE_DEAD;
    }
    uint32_t node = emit_named_elsewhere(object, next);
    for (unsigned subset = 0; subset < 1U << pattern_count; subset++)
        node = program_fork(&shop->program, node, emit_unnamed_kind(object, subset, next));
    return node;
}

/* The counter is of the optional properties, of which `room` may come. Once the required ones are
 * written, it has to be asked before the comma, which would otherwise lead nowhere. */
static uint32_t emit_members(struct object *object, uint32_t room, bool may_be_empty)
{
    struct workshop *shop = object->shop;
    struct program *program = &shop->program;
    const struct argument_tags *tags = object->tags;
    uint32_t close = tags ? emit_marker(shop, tags->end, NODE_RETURN)
                          : emit_space(shop, program_byte(program, '}', NODE_RETURN));
    uint32_t after = program_declare(program);
    uint32_t choice = invites_unnamed(object->branch) ? emit_unnamed(object, after) : NODE_DEAD;

    for (size_t index = object->count;; index--) {
        /* `choice` reads a property from `index` on, and `after` is to follow the one before. */
        bool may_close = index >= object->required_end;
        uint32_t limit = may_close ? room : UNBOUNDED;
        uint32_t spaced = tags ? choice : emit_space(shop, choice);
        uint32_t more =
            program_count(program, limit, tags ? spaced : program_byte(program, ',', spaced));
        program_define(program, after, program_fork(program, may_close ? close : NODE_DEAD, more));
        if (index == 0)
            return program_fork(program, may_close && may_be_empty ? close : NODE_DEAD,
                                program_count(program, limit, spaced));

        const struct property *property = &object->properties[index - 1];
        uint32_t named = emit_named(object, property, after);
        if (!property->required && !may_close)
            named = program_count(program, room, named);
        choice = program_fork(program, named, property->required ? NODE_DEAD : choice);
        after = program_declare(program);
    }
}

static uint32_t emit_object(struct object *object)
{
    struct workshop *shop = object->shop;
    gather_properties(object);
    order_properties(object);
    find_allowed_keys(object);
    uint32_t least = conjunction_least(object->branch, "minProperties");
    uint32_t most = conjunction_most(object->branch, "maxProperties");
    if (least > 1 && least > object->required_count && !shop->terms.loosens)
        budget_fail(&shop->budget, ERROR_UNSUPPORTED,
                    "`minProperties` cannot be enforced beyond 1 or the number required");
    if (most < object->required_count || shop->budget.failed)
        return NODE_DEAD;
    uint32_t room = most == UNBOUNDED ? UNBOUNDED : most - (uint32_t)object->required_count;
    uint32_t members = emit_members(object, room, least == 0);
    if (!object->tags)
        return program_byte(&shop->program, '{', members);
    return emit_marker(shop, object->compiler->notation->opening,
                       emit_marker(shop, object->tags->gap, members));
}

uint32_t object_rule(struct schema_compiler *compiler, const struct conjunction *branch,
                     bool is_tagged)
{
    SCOPED_JSON *indexes = json_object();
    struct object object = {compiler, compiler->shop, branch, .indexes = indexes};
    if (is_tagged) {
        object.tags = compiler->notation->tags;
        object.types = compiler->notation->property_types;
    }
    uint32_t rule = emit_object(&object);
    free(object.properties);
    return rule;
}

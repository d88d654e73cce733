#include "runtime/text/grammar/schema/value.h"

#include "runtime/text/grammar/program/emit.h"
#include "runtime/text/grammar/schema/branches.h"
#include "runtime/text/grammar/schema/scalars.h"

/* For the memory of the schemas that are made up for a listed array or object. */
enum {
    STEPS_PER_ITEM = 100,
    STEPS_PER_PROPERTY = 150,
};

struct rule_gathering {
    struct schema_compiler *compiler;
    struct words *rules;
};

static uint32_t container_rule(struct schema_compiler *compiler, const struct conjunction *branch,
                               unsigned type)
{
    uint32_t known = conjunction_intern(&compiler->containers, branch, type);
    if (intern_value(&compiler->containers, known) != NO_ID)
        return intern_value(&compiler->containers, known);
    return intern_set_value(&compiler->containers, known,
                            program_declare(&compiler->shop->program));
}

static json_t *schema_of_constant(json_t *value)
{
    return json_pack("{s:O}", "const", value);
}

static json_t *schema_of_array(struct budget *budget, const json_t *array)
{
    SCOPED_JSON *items = json_array();
    for (size_t i = 0; i < json_array_size(array); i++)
        if (!budget_spend(budget, STEPS_PER_ITEM) ||
            json_array_append_new(items, schema_of_constant(json_array_get(array, i))) != 0)
            return NULL;
    return json_pack("{s:O, s:b, s:I}", "prefixItems", items, "items", false, "minItems",
                     (json_int_t)json_array_size(array));
}

static json_t *schema_of_object(struct budget *budget, json_t *object)
{
    SCOPED_JSON *properties = json_object();
    SCOPED_JSON *names = json_array();
    const char *name;
    size_t length;
    json_t *value;
    json_object_keylen_foreach (object, name, length, value)
        if (!budget_spend(budget, STEPS_PER_PROPERTY + length) ||
            json_object_setn_new(properties, name, length, schema_of_constant(value)) != 0 ||
            json_array_append_new(names, json_stringn(name, length)) != 0)
            return NULL;
    return json_pack("{s:O, s:O, s:b}", "properties", properties, "required", names,
                     "additionalProperties", false);
}

static void add_rule(struct rule_gathering *gathering, uint32_t rule)
{
    if (rule != NODE_DEAD)
        words_push(&gathering->compiler->shop->budget, gathering->rules, rule);
}

/* A listed array or object becomes a schema that only it satisfies, beside the branch's others. */
static void add_containers(struct rule_gathering *gathering, const struct conjunction *branch,
                           const json_t *values, unsigned type)
{
    struct schema_compiler *compiler = gathering->compiler;
    struct budget *budget = &compiler->shop->budget;
    if (!values)
        add_rule(gathering, container_rule(compiler, branch, type));
    for (size_t i = 0; i < json_array_size(values) && !budget->failed; i++) {
        json_t *value = json_array_get(values, i);
        if (type_of_value(value) != type)
            continue;
        json_t *only_it =
            type == TYPE_ARRAY ? schema_of_array(budget, value) : schema_of_object(budget, value);
        struct conjunction narrowed = *branch;
        conjunction_add(budget, &narrowed, document_keep(&compiler->document, only_it));
        add_rule(gathering, container_rule(compiler, &narrowed, type));
    }
}

static void add_rules_of_branch(void *context, const struct conjunction *branch)
{
    struct rule_gathering *gathering = context;
    struct workshop *shop = gathering->compiler->shop;
    unsigned types = conjunction_types(&shop->budget, branch);
    for (size_t i = 0; i < branch->count; i++)
        keywords_refuse_unenforceable(&shop->budget, branch->schemas[i], types);
    SCOPED_JSON *values = conjunction_values(&shop->budget, branch);

    uint32_t bare_values = bare_values_of(&shop->terms, branch, values, types);
    add_rule(gathering, bare_value_rule(shop, bare_values));
    if (types & TYPE_STRING) {
        struct string_constraint string = strings_of(&shop->terms, branch, values);
        add_rule(gathering, string_rule(shop, string.term, string.max_length));
    }
    if (types & TYPE_ARRAY)
        add_containers(gathering, branch, values, TYPE_ARRAY);
    if (types & TYPE_OBJECT)
        add_containers(gathering, branch, values, TYPE_OBJECT);
}

void gather_rules(struct schema_compiler *compiler, const struct conjunction *all,
                  struct words *rules)
{
    struct rule_gathering gathering = {compiler, rules};
    visit_branches(&compiler->document, all, add_rules_of_branch, &gathering);
}

uint32_t emit_value(struct schema_compiler *compiler, const struct conjunction *all, uint32_t next)
{
    uint32_t known = conjunction_intern(&compiler->values, all, 0);
    uint32_t list = intern_value(&compiler->values, known);
    if (list == NO_ID) {
        SCOPED_WORDS rules = {0};
        gather_rules(compiler, all, &rules);
        list = intern_set_value(&compiler->values, known,
                                intern(&compiler->rule_lists, rules.items, rules.count));
    }
    if (compiler->shop->budget.failed)
        return NODE_DEAD;
    return program_call_any(&compiler->shop->program, intern_key(&compiler->rule_lists, list),
                            intern_length(&compiler->rule_lists, list), next);
}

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
    unsigned types; /* The only ones wanted. */
    bool is_tagged_object;
    struct words *tagged_strings; /* For a value in tags. These rules read the tags too. */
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
    unsigned kind = gathering->is_tagged_object ? TYPE_TAGGED_OBJECT : type;
    if (!values)
        add_rule(gathering, container_rule(compiler, branch, kind));
    for (size_t i = 0; i < json_array_size(values) && !budget->failed; i++) {
        json_t *value = json_array_get(values, i);
        if (type_of_value(value) != type)
            continue;
        json_t *only_it =
            type == TYPE_ARRAY ? schema_of_array(budget, value) : schema_of_object(budget, value);
        struct conjunction narrowed = *branch;
        conjunction_add(budget, &narrowed, document_keep(&compiler->document, only_it));
        add_rule(gathering, container_rule(compiler, &narrowed, kind));
    }
}

static void add_strings(struct rule_gathering *gathering, struct string_constraint string)
{
    struct workshop *shop = gathering->compiler->shop;
    const struct notation *notation = gathering->compiler->notation;
    if (!gathering->tagged_strings) {
        add_rule(gathering, notation_string_rule(shop, notation, string.term, string.max_length));
        return;
    }
    const struct argument_tags *tags = notation->tags;
    uint32_t unmistakable = term_not(&shop->terms, texts_read_as(&shop->terms, gathering->types));
    words_push(
        &shop->budget, gathering->tagged_strings,
        fenced_string_rule(shop, (struct fence){tags->value_open, tags->padding, tags->value_close},
                           term_and(&shop->terms, string.term, unmistakable), string.max_length));
}

static void add_rules_of_branch(void *context, const struct conjunction *branch)
{
    struct rule_gathering *gathering = context;
    struct workshop *shop = gathering->compiler->shop;
    unsigned types = conjunction_types(&shop->budget, branch) & gathering->types;
    conjunction_refuse_unenforceable(&shop->terms, branch, types);
    SCOPED_JSON *values = conjunction_values(&shop->budget, branch);

    uint32_t bare_values = bare_values_of(&shop->terms, branch, values, types);
    if (gathering->tagged_strings || gathering->compiler->notation->quote)
        bare_values = with_python_words(&shop->terms, bare_values);
    add_rule(gathering, bare_value_rule(shop, bare_values));
    if (types & TYPE_STRING)
        add_strings(gathering, strings_of(&shop->terms, branch, values));
    if (types & TYPE_ARRAY)
        add_containers(gathering, branch, values, TYPE_ARRAY);
    if (types & TYPE_OBJECT)
        add_containers(gathering, branch, values, TYPE_OBJECT);
}

static void gather_rules(struct rule_gathering gathering, const struct conjunction *all)
{
    visit_branches(&gathering.compiler->document, all, add_rules_of_branch, &gathering);
}

void gather_root_rules(struct schema_compiler *compiler, struct words *rules)
{
    bool is_tagged = compiler->notation->tags != NULL;
    gather_rules((struct rule_gathering){compiler, rules, is_tagged ? TYPE_OBJECT : TYPE_ANY,
                                         .is_tagged_object = is_tagged},
                 &(struct conjunction){.count = 1, .schemas = {compiler->document.root}});
}

uint32_t emit_value(struct schema_compiler *compiler, const struct conjunction *all, uint32_t next)
{
    uint32_t known = conjunction_intern(&compiler->values, all, 0);
    uint32_t list = intern_value(&compiler->values, known);
    if (list == NO_ID) {
        SCOPED_WORDS rules = {0};
        gather_rules((struct rule_gathering){compiler, &rules, .types = TYPE_ANY}, all);
        list = intern_set_value(&compiler->values, known,
                                intern(&compiler->rule_lists, rules.items, rules.count));
    }
    if (compiler->shop->budget.failed)
        return NODE_DEAD;
    return program_call_any(&compiler->shop->program, intern_key(&compiler->rule_lists, list),
                            intern_length(&compiler->rule_lists, list), next);
}

uint32_t emit_tagged_value(struct schema_compiler *compiler, const struct conjunction *all,
                           unsigned read_as, uint32_t next)
{
    struct workshop *shop = compiler->shop;
    const struct argument_tags *tags = compiler->notation->tags;
    SCOPED_WORDS rules = {0};
    SCOPED_WORDS strings = {0};
    gather_rules((struct rule_gathering){compiler, &rules, read_as, .tagged_strings = &strings},
                 all);

    next = emit_marker(shop, tags->gap, next);
    uint32_t node = emit_marker(shop, tags->padding, emit_marker(shop, tags->value_close, next));
    node = program_call_any(&shop->program, rules.items, rules.count, node);
    node = emit_marker(shop, tags->value_open, emit_marker(shop, tags->padding, node));
    return program_fork(&shop->program, node,
                        program_call_any(&shop->program, strings.items, strings.count, next));
}

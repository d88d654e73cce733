#include "runtime/text/grammar/schema/schema.h"

#include "runtime/text/grammar/schema/array.h"
#include "runtime/text/grammar/schema/object.h"

static void define_containers(struct schema_compiler *compiler)
{
    struct workshop *shop = compiler->shop;
    for (uint32_t id = 0; id < compiler->containers.count && !shop->budget.failed; id++) {
        uint32_t type;
        struct conjunction branch = conjunction_of_id(&compiler->containers, id, &type);
        uint32_t rule = type == TYPE_ARRAY
                            ? array_rule(compiler, &branch)
                            : object_rule(compiler, &branch, type == TYPE_TAGGED_OBJECT);
        program_define(&shop->program, intern_value(&compiler->containers, id), rule);
    }
}

void compile_schema(struct workshop *shop, const json_t *schema, const struct notation *notation,
                    struct words *rules)
{
    SCOPED_JSON *made = json_array();
    struct schema_compiler compiler = {
        .shop = shop,
        .notation = notation,
        .document = {.terms = &shop->terms, .root = schema, .made = made},
        .values.budget = &shop->budget,
        .rule_lists.budget = &shop->budget,
        .containers.budget = &shop->budget,
    };
    gather_root_rules(&compiler, rules);
    define_containers(&compiler);
    intern_table_release(&compiler.values);
    intern_table_release(&compiler.rule_lists);
    intern_table_release(&compiler.containers);
}

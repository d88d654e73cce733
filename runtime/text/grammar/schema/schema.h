/* Compiles a JSON Schema to rules. */
#pragma once

#include "runtime/text/grammar/program/workshop.h"
#include "runtime/text/grammar/schema/branches.h"

/* Gives the rules, one for each kind of value, of which a value must match one. */
void compile_schema(struct workshop *shop, const json_t *schema, struct words *rules);
uint32_t call_any_rule(struct program *program, const uint32_t *rules, size_t count, uint32_t next);

/* The rest is between schema.c and object.c. */

struct schema_compiler {
    struct workshop *shop;
    struct schema_document document;
    struct intern_table values; /* From a conjunction to the id of its list of rules. */
    struct intern_table rule_lists;
    /* From a branch and a type to a rule. It is declared when met and defined in its turn, so that
     * neither recursion nor depth in a schema makes the compiler recurse. */
    struct intern_table containers;
};

uint32_t emit_value(struct schema_compiler *compiler, const struct conjunction *all, uint32_t next);
uint32_t object_rule(struct schema_compiler *compiler, const struct conjunction *branch);

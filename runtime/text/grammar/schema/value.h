/* The rules for one JSON value. Those of arrays and objects are only declared here. */
#pragma once

#include "runtime/text/grammar/program/workshop.h"
#include "runtime/text/grammar/schema/conjunction.h"
#include "runtime/text/grammar/schema/document.h"

struct schema_compiler {
    struct workshop *shop;
    struct schema_document document;
    struct intern_table values; /* From a conjunction to the id of its list of rules. */
    struct intern_table rule_lists;
    /* From a branch and a type to a rule. It is declared when met and defined in its turn, so that
     * neither recursion nor depth in a schema makes the compiler recurse. */
    struct intern_table containers;
};

/* Adds the rules, one for each kind of value, of which a value must match one. */
void gather_rules(struct schema_compiler *compiler, const struct conjunction *all,
                  struct words *rules);
uint32_t emit_value(struct schema_compiler *compiler, const struct conjunction *all, uint32_t next);

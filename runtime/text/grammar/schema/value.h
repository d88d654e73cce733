/* The rules for one JSON value. Those of arrays and objects are only declared here. */
#pragma once

#include "runtime/text/grammar/program/workshop.h"
#include "runtime/text/grammar/schema/conjunction.h"
#include "runtime/text/grammar/schema/document.h"
#include "runtime/text/grammar/schema/notation.h"

/* Stands for TYPE_OBJECT in `containers`, where the object is written in tags. */
enum {
    TYPE_TAGGED_OBJECT = TYPE_ANY + 1
};

struct schema_compiler {
    struct workshop *shop;
    const struct notation *notation;
    struct schema_document document;
    struct intern_table values; /* From a conjunction to the id of its list of rules. */
    struct intern_table rule_lists;
    /* From a branch and a type to a rule. It is declared when met and defined in its turn, so that
     * neither recursion nor depth in a schema makes the compiler recurse. */
    struct intern_table containers;
};

/* Adds the rules, one for each kind of value, of which the outermost value must match one. */
void gather_root_rules(struct schema_compiler *compiler, struct words *rules);
uint32_t emit_value(struct schema_compiler *compiler, const struct conjunction *all, uint32_t next);
/* A value with its tags, which will be read as one of the types `read_as`. */
uint32_t emit_tagged_value(struct schema_compiler *compiler, const struct conjunction *all,
                           unsigned read_as, uint32_t next);

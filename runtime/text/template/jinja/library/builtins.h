/* Filters, tests, methods and global functions. Each is a row in a table. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "runtime/text/template/jinja/values/value.h"

enum {
    BUILTIN_MAX_PARAMETERS = 4
};

struct call {
    struct workspace *space;
    const struct builtin *builtin;
    struct value subject; /* What stands before the bar, the dot or the `is`. */
    struct list positional;
    struct dict keywords;
};

struct builtin {
    const char *name; /* NULL ends a table. */
    struct value (*run)(const struct call *call);
    const char *parameters[BUILTIN_MAX_PARAMETERS];
    int variant; /* Tells apart the rows that share a function. */
    bool takes_any_arguments;
};

extern const struct builtin jinja_scalar_filters[];
extern const struct builtin jinja_sequence_filters[];
extern const struct builtin jinja_tests[];
extern const struct builtin jinja_globals[];
extern const struct builtin jinja_string_methods[];
extern const struct builtin jinja_list_methods[];
extern const struct builtin jinja_dict_methods[];
extern const struct builtin jinja_loop_methods[];

/* These return NULL for a name that we lack. */
const struct builtin *builtin_find(const struct builtin *table, struct text name);
const struct builtin *builtin_find_filter(struct text name);
const struct builtin *builtin_find_method(enum value_kind kind, struct text name);
/* These also fail, and give the name. */
const struct builtin *builtin_require_filter(struct workspace *space, struct text name);
const struct builtin *builtin_require_test(struct workspace *space, struct text name);

/* Checks the arguments against the parameters, and runs it. */
struct value builtin_run(const struct call *call);

/* The argument for a parameter, whether it came by position or by name. */
struct value call_optional(const struct call *call, uint32_t index, struct value otherwise);
struct value call_required(const struct call *call, uint32_t index);
struct text call_text(const struct call *call, uint32_t index);
int64_t call_integer(const struct call *call, uint32_t index, int64_t otherwise);
bool call_flag(const struct call *call, uint32_t index);

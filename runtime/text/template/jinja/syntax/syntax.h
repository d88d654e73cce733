/* The tree of a parsed template. Beside each kind stand the fields that it uses. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "runtime/text/template/jinja/library/builtins.h"
#include "runtime/text/template/jinja/library/operations.h"

enum expression_kind {
    EXPRESSION_LITERAL,     /* value */
    EXPRESSION_VARIABLE,    /* name */
    EXPRESSION_LIST,        /* [items] */
    EXPRESSION_TUPLE,       /* (items) */
    EXPRESSION_DICT,        /* {items}, keys and values in turn */
    EXPRESSION_ATTRIBUTE,   /* left.name */
    EXPRESSION_ITEM,        /* left[right] */
    EXPRESSION_SLICE,       /* left[items], always three */
    EXPRESSION_CALL,        /* left(items) */
    EXPRESSION_BUILTIN,     /* left | builtin(items), or left is builtin(items) */
    EXPRESSION_LACKING,     /* One of those two that we lack, as `name` describes it. */
    EXPRESSION_NOT,         /* not left */
    EXPRESSION_NEGATION,    /* -left */
    EXPRESSION_AND,         /* left and right */
    EXPRESSION_OR,          /* left or right */
    EXPRESSION_OPERATION,   /* left operation right */
    EXPRESSION_CONDITIONAL, /* left if condition else right; right may be NULL */
    EXPRESSION_CAPTURE,     /* What body prints: the inside of a block `set` or of a `filter`. */
};

struct expression {
    enum expression_kind kind;
    uint32_t line;
    struct value value;
    struct text name;
    enum operation operation;
    const struct builtin *builtin;
    const struct expression *left;
    const struct expression *right;
    const struct expression *condition;
    const struct expression *items;
    const struct statement *body;

    /* As one of `items` or of a macro's parameters. */
    const struct expression *next;
    struct text keyword; /* Empty for a positional argument; * or ** for one to unpack. */
};

enum statement_kind {
    STATEMENT_PRINT, /* value; plain text too */
    STATEMENT_IF,    /* if condition, body, else otherwise */
    STATEMENT_FOR,   /* for target in value if condition, body, else otherwise */
    STATEMENT_SET,   /* target = value */
    STATEMENT_MACRO, /* name(parameters), body */
    STATEMENT_BREAK,
    STATEMENT_CONTINUE,
};

struct statement {
    enum statement_kind kind;
    uint32_t line;
    const struct statement *next;

    const struct expression *value;
    const struct expression *condition;
    const struct expression *target; /* A variable, a namespace's attribute, or a tuple of them. */
    const struct statement *body;
    const struct statement *otherwise;
    bool looks_ahead; /* A loop's body may ask about later items, as loop.last does. */

    struct text name;
    const struct expression *parameters; /* Their defaults, each under its keyword. */
    bool takes_varargs;
    bool takes_kwargs;
};

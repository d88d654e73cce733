/* The values of a template, which behave as Python's do. They are passed by value, and what they
 * point to belongs to a workspace or outlives it. Only a namespace can change. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "runtime/text/template/jinja/values/text.h"
#include "runtime/text/template/jinja/values/workspace.h"

enum value_kind {
    VALUE_UNDEFINED,
    VALUE_NONE,
    VALUE_BOOLEAN,
    VALUE_INTEGER,
    VALUE_REAL,
    VALUE_STRING,
    VALUE_LIST,
    VALUE_TUPLE,
    VALUE_GENERATOR, /* What select and map give: a list that is true even when empty. */
    VALUE_DICT,
    VALUE_NAMESPACE,
    VALUE_LOOP,
    VALUE_MACRO,
    VALUE_FUNCTION,
};

/* Starts as {0}. Like a text, it is a view that can grow without disturbing other views. */
struct list {
    struct value *items;
    struct list_store *store;
    uint32_t count;
};

/* Starts as {0}, and keeps the order of insertion. */
struct dict {
    struct list keys;
    struct list values;
};

struct loop {
    struct list items;
    uint32_t index;
};

struct value {
    enum value_kind kind;
    bool is_markup; /* A string from `safe` or `escape`: it escapes what is added to it. */
    union {
        struct text missing_name; /* Of an undefined value. */
        int64_t integer;          /* Of a boolean too. */
        double real;
        struct text text;
        struct list list;
        struct dict *dict;
        const struct loop *loop;
        struct {
            const struct statement *definition;
            const struct scope *scope;
        } macro;
        struct {
            const struct builtin *builtin;
            const struct value *subject; /* Of a method; otherwise NULL. */
        } function;
    };
};

struct value value_undefined(struct text missing_name);
struct value value_none(void); /* Also what a failed operation returns. */
struct value value_boolean(bool truth);
struct value value_integer(int64_t integer);
struct value value_real(double real);
struct value value_string(struct text text);
struct value value_list(enum value_kind kind, struct list list);
struct value value_dict(struct workspace *space, struct dict dict);
struct value value_pair(struct workspace *space, struct value first, struct value second);
/* Borrows the strings of `json`. */
struct value value_from_json(struct workspace *space, const json_t *json, bool from_client);

bool value_is_integral(struct value value); /* An integer or a boolean. */
bool value_is_number(struct value value);
bool value_has_list(struct value value);
bool value_is_true(struct value value);
const char *value_kind_name(struct value value);
/* Fails with "expected WANTED, not a ...", or says which name is undefined. Returns none. */
struct value value_reject(struct workspace *space, struct value value, const char *wanted);

/* These fail on a value of another kind. */
int64_t value_to_integer(struct workspace *space, struct value value);
double value_to_real(struct workspace *space, struct value value);
struct text value_to_text(struct workspace *space, struct value value);
struct list value_iterate(struct workspace *space, struct value value);

bool value_equal(struct workspace *space, struct value a, struct value b);
/* Negative, zero or positive. Fails if the two have no order. */
int value_compare(struct workspace *space, struct value a, struct value b);

void list_append(struct workspace *space, struct list *list, struct value item);
void list_append_all(struct workspace *space, struct list *list, struct list more);
/* The count if there is none. */
uint32_t list_find(struct workspace *space, struct list list, struct value wanted);
/* A stable sort of `items` by the keys beside them. */
struct list list_sort(struct workspace *space, struct list items, struct list keys, bool reverse);

const struct value *dict_find(struct workspace *space, const struct dict *dict, struct value key);
void dict_set(struct workspace *space, struct dict *dict, struct value key, struct value value);
/* For a key that is known to be new. */
void dict_add(struct workspace *space, struct dict *dict, struct value key, struct value value);
/* Reuses the memory, so nobody else may hold a view of it. */
void dict_clear(struct dict *dict);
struct list dict_pairs(struct workspace *space, const struct dict *dict);

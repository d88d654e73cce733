/* Making, converting and comparing values. */
#include "runtime/text/template/jinja/value.h"

#include <string.h>

#include "base/arithmetic.h"

struct value value_undefined(struct text missing_name)
{
    return (struct value){.kind = VALUE_UNDEFINED, .missing_name = missing_name};
}

struct value value_none(void)
{
    return (struct value){.kind = VALUE_NONE};
}

struct value value_boolean(bool truth)
{
    return (struct value){.kind = VALUE_BOOLEAN, .integer = truth};
}

struct value value_integer(int64_t integer)
{
    return (struct value){.kind = VALUE_INTEGER, .integer = integer};
}

struct value value_real(double real)
{
    return (struct value){.kind = VALUE_REAL, .real = real};
}

struct value value_string(struct text text)
{
    return (struct value){.kind = VALUE_STRING, .text = text};
}

struct value value_list(enum value_kind kind, struct list list)
{
    return (struct value){.kind = kind, .list = list};
}

struct value value_dict(struct workspace *space, struct dict dict)
{
    struct dict *kept = workspace_allocate(space, sizeof *kept);
    if (!kept)
        return value_none();
    *kept = dict;
    return (struct value){.kind = VALUE_DICT, .dict = kept};
}

struct value value_pair(struct workspace *space, struct value first, struct value second)
{
    struct list pair = {0};
    list_append(space, &pair, first);
    list_append(space, &pair, second);
    return value_list(VALUE_TUPLE, pair);
}

static struct value from_json_array(struct workspace *space, const json_t *array, bool from_client)
{
    struct list list = {0};
    for (size_t i = 0; i < json_array_size(array) && !space->failed; i++)
        list_append(space, &list, value_from_json(space, json_array_get(array, i), from_client));
    return value_list(VALUE_LIST, list);
}

static struct value from_json_object(struct workspace *space, const json_t *object,
                                     bool from_client)
{
    struct dict dict = {0};
    const char *key;
    size_t length;
    json_t *member;
    json_object_keylen_foreach ((json_t *)object, key, length, member)
        dict_add(space, &dict, value_string(text_of_bytes(space, key, length, from_client)),
                 value_from_json(space, member, from_client));
    return value_dict(space, dict);
}

struct value value_from_json(struct workspace *space, const json_t *json, bool from_client)
{
    if (json_is_string(json))
        return value_string(
            text_of_bytes(space, json_string_value(json), json_string_length(json), from_client));
    if (json_is_integer(json))
        return value_integer(json_integer_value(json));
    if (json_is_real(json))
        return value_real(json_real_value(json));
    if (json_is_boolean(json))
        return value_boolean(json_is_true(json));
    if (!json || json_is_null(json) || !workspace_enter(space))
        return value_none();
    struct value value = json_is_array(json) ? from_json_array(space, json, from_client)
                                             : from_json_object(space, json, from_client);
    workspace_leave(space);
    return value;
}

bool value_is_integral(struct value value)
{
    return value.kind == VALUE_INTEGER || value.kind == VALUE_BOOLEAN;
}

bool value_is_number(struct value value)
{
    return value_is_integral(value) || value.kind == VALUE_REAL;
}

bool value_has_list(struct value value)
{
    return value.kind == VALUE_LIST || value.kind == VALUE_TUPLE || value.kind == VALUE_GENERATOR;
}

bool value_is_true(struct value value)
{
    switch (value.kind) {
    case VALUE_UNDEFINED:
    case VALUE_NONE:
        return false;
    case VALUE_BOOLEAN:
    case VALUE_INTEGER:
        return value.integer != 0;
    case VALUE_REAL:
        return value.real != 0;
    case VALUE_STRING:
        return value.text.length > 0;
    case VALUE_LIST:
    case VALUE_TUPLE:
        return value.list.count > 0;
    case VALUE_DICT:
        return value.dict->keys.count > 0;
    default:
        return true;
    }
}

const char *value_kind_name(struct value value)
{
    static const char *const names[] = {
        [VALUE_UNDEFINED] = "an undefined value",
        [VALUE_NONE] = "none",
        [VALUE_BOOLEAN] = "a boolean",
        [VALUE_INTEGER] = "an integer",
        [VALUE_REAL] = "a float",
        [VALUE_STRING] = "a string",
        [VALUE_LIST] = "a list",
        [VALUE_TUPLE] = "a tuple",
        [VALUE_GENERATOR] = "a generator",
        [VALUE_DICT] = "a mapping",
        [VALUE_NAMESPACE] = "a namespace",
        [VALUE_LOOP] = "a loop",
        [VALUE_MACRO] = "a macro",
        [VALUE_FUNCTION] = "a function",
    };
    return names[value.kind];
}

struct value value_reject(struct workspace *space, struct value value, const char *wanted)
{
    if (value.kind == VALUE_UNDEFINED && value.missing_name.length > 0)
        workspace_fail(space, "'%.*s' is undefined", TEXT_FORMAT(value.missing_name));
    else
        workspace_fail(space, "expected %s, not %s", wanted, value_kind_name(value));
    return value_none();
}

int64_t value_to_integer(struct workspace *space, struct value value)
{
    if (value_is_integral(value))
        return value.integer;
    value_reject(space, value, "an integer");
    return 0;
}

double value_to_real(struct workspace *space, struct value value)
{
    if (value_is_number(value))
        return value.kind == VALUE_REAL ? value.real : (double)value.integer;
    value_reject(space, value, "a number");
    return 0;
}

struct text value_to_text(struct workspace *space, struct value value)
{
    if (value.kind == VALUE_STRING)
        return value.text;
    value_reject(space, value, "a string");
    return TEXT("");
}

struct list value_iterate(struct workspace *space, struct value value)
{
    if (value_has_list(value))
        return value.list;
    if (value.kind == VALUE_DICT)
        return value.dict->keys;

    struct list characters = {0};
    if (value.kind == VALUE_STRING) {
        for (struct character next; text_take_first(space, &value.text, &next);)
            list_append(space, &characters, value_string(next.text));
    } else if (value.kind != VALUE_UNDEFINED) {
        value_reject(space, value, "something to loop over");
    }
    return characters;
}

/* The index at which two lists first differ, or the shorter one's count. */
static uint32_t common_count(struct workspace *space, struct list a, struct list b)
{
    uint32_t count = 0;
    while (count < MIN(a.count, b.count) && value_equal(space, a.items[count], b.items[count]))
        count++;
    return count;
}

static bool dicts_equal(struct workspace *space, const struct dict *a, const struct dict *b)
{
    if (a == b || a->keys.count != b->keys.count)
        return a == b;
    for (uint32_t i = 0; i < a->keys.count; i++) {
        const struct value *other = dict_find(space, b, a->keys.items[i]);
        if (!other || !value_equal(space, a->values.items[i], *other))
            return false;
    }
    return true;
}

static bool same_kinds_equal(struct workspace *space, struct value a, struct value b)
{
    switch (a.kind) {
    case VALUE_UNDEFINED:
    case VALUE_NONE:
        return true;
    case VALUE_STRING:
        return a.text.length == b.text.length && workspace_spend_bytes(space, a.text.length) &&
               text_equal(a.text, b.text);
    case VALUE_LIST:
    case VALUE_TUPLE:
        return a.list.count == b.list.count && common_count(space, a.list, b.list) == a.list.count;
    case VALUE_DICT:
        return dicts_equal(space, a.dict, b.dict);
    case VALUE_NAMESPACE:
        return a.dict == b.dict;
    case VALUE_MACRO:
        return a.macro.definition == b.macro.definition;
    default:
        return false;
    }
}

bool value_equal(struct workspace *space, struct value a, struct value b)
{
    if (!workspace_enter(space))
        return false;
    bool equal;
    if (value_is_integral(a) && value_is_integral(b))
        equal = a.integer == b.integer;
    else if (value_is_number(a) && value_is_number(b))
        equal = value_to_real(space, a) == value_to_real(space, b);
    else
        equal = a.kind == b.kind && same_kinds_equal(space, a, b);
    workspace_leave(space);
    return equal;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_lists(struct workspace *space, struct list a, struct list b)
{
    uint32_t index = common_count(space, a, b);
    if (index == MIN(a.count, b.count) || !workspace_enter(space))
        return ORDER(a.count, b.count);
    int order = value_compare(space, a.items[index], b.items[index]);
    workspace_leave(space);
    return order;
}

int value_compare(struct workspace *space, struct value a, struct value b)
{
    if (value_is_integral(a) && value_is_integral(b))
        return ORDER(a.integer, b.integer);
    if (value_is_number(a) && value_is_number(b))
        return ORDER(value_to_real(space, a), value_to_real(space, b));
    if (a.kind == b.kind && value_has_list(a))
        return compare_lists(space, a.list, b.list);
    if (a.kind != VALUE_STRING || b.kind != VALUE_STRING) {
        workspace_fail(space, "cannot order %s and %s", value_kind_name(a), value_kind_name(b));
        return 0;
    }
    size_t shorter = MIN(a.text.length, b.text.length);
    if (!workspace_spend_bytes(space, shorter))
        return 0;
    int order = memcmp(a.text.bytes, b.text.bytes, shorter);
    return order != 0 ? order : ORDER(a.text.length, b.text.length);
}

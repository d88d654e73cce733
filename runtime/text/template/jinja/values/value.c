/* Making and converting values. */
#include "runtime/text/template/jinja/values/value.h"

#include <math.h>

#include "base/json.h"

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
    if (json_is_nan(json))
        return value_real(NAN);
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

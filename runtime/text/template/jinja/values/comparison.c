/* The equality and the order of values, for value.h. */
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "runtime/text/template/jinja/values/value.h"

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

struct sorting {
    struct workspace *space;
    struct list keys;
    bool reverse;
};

static int compare_indexes(const void *left, const void *right, void *context)
{
    const struct sorting *sorting = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    struct value a_key = sorting->keys.items[a];
    struct value b_key = sorting->keys.items[b];
    /* Equal keys need no order: templates sort by attributes that no item has. */
    int order =
        value_equal(sorting->space, a_key, b_key) ? 0 : value_compare(sorting->space, a_key, b_key);
    if (order == 0)
        return a < b ? -1 : 1;
    return (order < 0) != sorting->reverse ? -1 : 1;
}

struct list list_sort(struct workspace *space, struct list items, struct list keys, bool reverse)
{
    struct list sorted = {0};
    uint32_t *indexes = workspace_allocate(space, items.count * sizeof *indexes);
    if (!indexes)
        return sorted;
    for (uint32_t i = 0; i < items.count; i++)
        indexes[i] = i;
    qsort_r(indexes, items.count, sizeof *indexes, compare_indexes,
            &(struct sorting){space, keys, reverse});
    for (uint32_t i = 0; i < items.count; i++)
        list_append(space, &sorted, items.items[indexes[i]]);
    return sorted;
}

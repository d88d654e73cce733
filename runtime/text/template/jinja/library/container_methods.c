/* The methods of lists, dicts and loops. None of them changes its subject, since transformers'
 * sandbox forbids that. */
#include "runtime/text/template/jinja/library/builtins.h"

static struct value copy(const struct call *call)
{
    return call->subject;
}

static struct value index_of_item(const struct call *call)
{
    uint32_t index = list_find(call->space, call->subject.list, call_required(call, 0));
    if (index == call->subject.list.count)
        workspace_fail(call->space, "the list does not hold what index seeks");
    return value_integer(index);
}

static struct value count_items(const struct call *call)
{
    struct value wanted = call_required(call, 0);
    int64_t count = 0;
    for (uint32_t i = 0; i < call->subject.list.count; i++)
        count += value_equal(call->space, call->subject.list.items[i], wanted);
    return value_integer(count);
}

const struct builtin jinja_list_methods[] = {
    {"copy", .run = copy},
    {"count", count_items, .parameters = {"value"}},
    {"index", index_of_item, .parameters = {"value"}},
    {0},
};

static struct value get(const struct call *call)
{
    const struct value *found = dict_find(call->space, call->subject.dict, call_required(call, 0));
    return found ? *found : call_optional(call, 1, value_none());
}

static struct value items(const struct call *call)
{
    return value_list(VALUE_LIST, dict_pairs(call->space, call->subject.dict));
}

static struct value keys(const struct call *call)
{
    return value_list(VALUE_LIST, call->subject.dict->keys);
}

static struct value values(const struct call *call)
{
    return value_list(VALUE_LIST, call->subject.dict->values);
}

const struct builtin jinja_dict_methods[] = {
    {"copy", .run = copy},     {"get", get, .parameters = {"key", "default"}},
    {"items", .run = items},   {"keys", .run = keys},
    {"values", .run = values}, {0},
};

static struct value cycle(const struct call *call)
{
    uint32_t count = call->positional.count;
    return call_required(call, count > 0 ? call->subject.loop->index % count : 0);
}

const struct builtin jinja_loop_methods[] = {
    {"cycle", cycle, .takes_any_arguments = true},
    {0},
};

/* The filters that take a list, a mapping or the characters of a string. */
#include "runtime/text/template/jinja/library/builtins.h"
#include "runtime/text/template/jinja/library/operations.h"
#include "runtime/text/template/jinja/values/print.h"
#include "runtime/text/template/jinja/values/string_operations.h"

enum extremity {
    LEAST,
    GREATEST,
};

enum selection {
    SELECT_FAILING = 1,
    SELECT_BY_ATTRIBUTE = 2,
};

static struct list subject_items(const struct call *call)
{
    return value_iterate(call->space, call->subject);
}

static struct value path_step_to_key(struct text step)
{
    int64_t index = 0;
    for (size_t i = 0; i < step.length; i++) {
        if (step.bytes[i] < '0' || step.bytes[i] > '9' || index > UINT32_MAX)
            return value_string(step);
        index = index * 10 + step.bytes[i] - '0';
    }
    return step.length > 0 ? value_integer(index) : value_string(step);
}

/* Follows a path such as "function.name"; none is the item itself. Unless `otherwise` is none, it
 * stands in for whatever is undefined on the way. */
static struct value follow(struct workspace *space, struct value item, struct value path,
                           struct value otherwise)
{
    while (path.kind != VALUE_NONE) {
        struct value key = path;
        path = value_none();
        if (key.kind == VALUE_STRING) {
            size_t dot = text_find(space, key.text, TEXT("."));
            if (dot != TEXT_NOT_FOUND)
                path = value_string(text_from(key.text, dot + 1));
            key = path_step_to_key(text_slice(key.text, 0, dot));
        }
        item = value_item(space, item, key);
        if (item.kind == VALUE_UNDEFINED && otherwise.kind != VALUE_NONE)
            item = otherwise;
    }
    return item;
}

/* A new list, which the caller may change. */
static struct list follow_each(struct workspace *space, struct list items, struct value path)
{
    struct list found = {0};
    for (uint32_t i = 0; i < items.count && !space->failed; i++)
        list_append(space, &found, follow(space, items.items[i], path, value_none()));
    return found;
}

/* What each item is ordered by. */
static struct list keys_of(struct workspace *space, struct list items, bool case_sensitive,
                           struct value path)
{
    struct list keys = follow_each(space, items, path);
    for (uint32_t i = 0; i < keys.count && !case_sensitive; i++) {
        if (keys.items[i].kind == VALUE_STRING)
            keys.items[i].text = text_change_case(space, keys.items[i].text, CASE_LOWER);
    }
    return keys;
}

static struct value length(const struct call *call)
{
    if (call->subject.kind == VALUE_STRING)
        return value_integer((int64_t)text_count_characters(call->space, call->subject.text));
    return value_integer(subject_items(call).count);
}

static struct value to_list(const struct call *call)
{
    return value_list(VALUE_LIST, subject_items(call));
}

static struct value first_or_last(const struct call *call)
{
    struct value sequence = call->subject.kind == VALUE_STRING ? call->subject : to_list(call);
    return value_item(call->space, sequence, value_integer(call->builtin->variant));
}

static struct value reverse(const struct call *call)
{
    struct value sequence = call->subject;
    if (sequence.kind != VALUE_STRING)
        sequence = value_list(VALUE_GENERATOR, subject_items(call));
    return value_slice(call->space, sequence, value_none(), value_none(), value_integer(-1));
}

static struct value join(const struct call *call)
{
    struct workspace *space = call->space;
    struct list items =
        follow_each(space, subject_items(call), call_optional(call, 1, value_none()));
    for (uint32_t i = 0; i < items.count; i++)
        items.items[i] = value_string(value_print(space, items.items[i]));
    struct text separator = value_print(space, call_optional(call, 0, value_string(TEXT(""))));
    return value_string(text_join(space, items, separator));
}

static struct list subject_pairs(const struct call *call)
{
    if (call->subject.kind == VALUE_DICT)
        return dict_pairs(call->space, call->subject.dict);
    value_reject(call->space, call->subject, "a mapping");
    return (struct list){0};
}

static struct value to_pairs(const struct call *call)
{
    bool is_undefined = call->subject.kind == VALUE_UNDEFINED;
    return value_list(VALUE_GENERATOR, is_undefined ? (struct list){0} : subject_pairs(call));
}

static struct value dictsort(const struct call *call)
{
    struct workspace *space = call->space;
    struct list pairs = subject_pairs(call);
    bool by_value = text_is(value_print(space, call_optional(call, 1, value_none())), "value");
    struct list keys = keys_of(space, pairs, call_flag(call, 0), value_integer(by_value));
    return value_list(VALUE_LIST, list_sort(space, pairs, keys, call_flag(call, 2)));
}

/* sort alone takes several paths, as in "age,name". Each key is then a tuple. */
static struct list sort_keys_of(struct workspace *space, struct list items, bool case_sensitive,
                                struct value path)
{
    if (path.kind != VALUE_STRING || text_find(space, path.text, TEXT(",")) == TEXT_NOT_FOUND)
        return keys_of(space, items, case_sensitive, path);

    struct list tuples = {0};
    for (uint32_t i = 0; i < items.count && !space->failed; i++)
        list_append(space, &tuples, value_list(VALUE_TUPLE, (struct list){0}));
    struct list paths =
        text_split(space, path.text, value_string(TEXT(",")), TEXT_NO_LIMIT, TEXT_START);
    for (uint32_t p = 0; p < paths.count; p++) {
        struct list keys = keys_of(space, items, case_sensitive, paths.items[p]);
        for (uint32_t i = 0; i < keys.count && !space->failed; i++)
            list_append(space, &tuples.items[i].list, keys.items[i]);
    }
    return tuples;
}

static struct value sort(const struct call *call)
{
    struct list items = subject_items(call);
    struct list keys =
        sort_keys_of(call->space, items, call_flag(call, 1), call_optional(call, 2, value_none()));
    return value_list(VALUE_LIST, list_sort(call->space, items, keys, call_flag(call, 0)));
}

static struct value extreme(const struct call *call)
{
    struct list items = subject_items(call);
    struct list keys =
        keys_of(call->space, items, call_flag(call, 0), call_optional(call, 1, value_none()));
    struct list sorted = list_sort(call->space, items, keys, call->builtin->variant == GREATEST);
    return sorted.count > 0 ? sorted.items[0] : value_undefined(TEXT(""));
}

static struct value unique(const struct call *call)
{
    struct workspace *space = call->space;
    struct list items = subject_items(call);
    struct list keys =
        keys_of(space, items, call_flag(call, 0), call_optional(call, 1, value_none()));
    struct dict seen = {0};
    for (uint32_t i = 0; i < keys.count && !space->failed; i++) {
        if (!dict_find(space, &seen, keys.items[i]))
            dict_add(space, &seen, keys.items[i], items.items[i]);
    }
    return value_list(VALUE_GENERATOR, seen.values);
}

static struct value sum(const struct call *call)
{
    struct workspace *space = call->space;
    struct list terms =
        follow_each(space, subject_items(call), call_optional(call, 0, value_none()));
    struct value total = call_optional(call, 1, value_integer(0));
    for (uint32_t i = 0; i < terms.count; i++)
        total = value_operate(space, OPERATION_ADD, total, terms.items[i]);
    return total;
}

/* The filter or test that argument `index` names, with the arguments after it. Its builtin is NULL
 * if there is no such argument. */
static struct call inner_call(const struct call *call, uint32_t index,
                              const struct builtin *(*require)(struct workspace *, struct text))
{
    struct call inner = {.space = call->space, .keywords = call->keywords};
    if (index >= call->positional.count)
        return inner;
    inner.builtin = require(call->space, call_text(call, index));
    inner.positional.items = call->positional.items + index + 1;
    inner.positional.count = call->positional.count - index - 1;
    return inner;
}

/* Jinja's map and select take none, as every false value, for an empty list. */
static struct list items_if_true(const struct call *call)
{
    return value_is_true(call->subject) ? subject_items(call) : (struct list){0};
}

static struct value map(const struct call *call)
{
    struct workspace *space = call->space;
    struct list items = items_if_true(call);
    struct call filter = inner_call(call, 0, builtin_require_filter);
    struct value path = filter.builtin ? value_none() : call_required(call, 0);
    struct value otherwise = filter.builtin ? value_none() : call_optional(call, 1, value_none());

    struct list results = {0};
    for (uint32_t i = 0; i < items.count && !space->failed; i++) {
        filter.subject = items.items[i];
        list_append(space, &results,
                    filter.builtin ? builtin_run(&filter)
                                   : follow(space, items.items[i], path, otherwise));
    }
    return value_list(VALUE_GENERATOR, results);
}

static struct value select_items(const struct call *call)
{
    struct workspace *space = call->space;
    bool by_attribute = call->builtin->variant & SELECT_BY_ATTRIBUTE;
    bool keep_failing = call->builtin->variant & SELECT_FAILING;
    struct list items = items_if_true(call);
    struct value path = by_attribute ? call_required(call, 0) : value_none();
    struct call test = inner_call(call, by_attribute ? 1 : 0, builtin_require_test);

    struct list kept = {0};
    for (uint32_t i = 0; i < items.count && workspace_spend(space, 1); i++) {
        test.subject = follow(space, items.items[i], path, value_none());
        if (value_is_true(test.builtin ? builtin_run(&test) : test.subject) != keep_failing)
            list_append(space, &kept, items.items[i]);
    }
    return value_list(VALUE_GENERATOR, kept);
}

const struct builtin jinja_sequence_filters[] = {
    {"count", .run = length},
    {"dictsort", dictsort, .parameters = {"case_sensitive", "by", "reverse"}},
    {"first", first_or_last, .variant = 0},
    {"items", .run = to_pairs},
    {"join", join, .parameters = {"d", "attribute"}},
    {"last", first_or_last, .variant = -1},
    {"length", .run = length},
    {"list", .run = to_list},
    {"map", map, {"attribute", "default"}, .takes_any_arguments = true},
    {"max", extreme, {"case_sensitive", "attribute"}, .variant = GREATEST},
    {"min", extreme, {"case_sensitive", "attribute"}, .variant = LEAST},
    {"reject", select_items, .variant = SELECT_FAILING, .takes_any_arguments = true},
    {"rejectattr", select_items, .variant = SELECT_FAILING | SELECT_BY_ATTRIBUTE,
     .takes_any_arguments = true},
    {"reverse", .run = reverse},
    {"select", select_items, .takes_any_arguments = true},
    {"selectattr", select_items, .variant = SELECT_BY_ATTRIBUTE, .takes_any_arguments = true},
    {"sort", sort, .parameters = {"reverse", "case_sensitive", "attribute"}},
    {"sum", sum, .parameters = {"attribute", "start"}},
    {"unique", unique, .parameters = {"case_sensitive", "attribute"}},
    {0},
};

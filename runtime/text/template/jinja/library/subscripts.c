/* Attributes, items and slices. Indexes of a string count code points. */
#include "base/arithmetic.h"
#include "runtime/text/template/jinja/library/builtins.h"
#include "runtime/text/template/jinja/library/operations.h"
#include "runtime/text/template/jinja/values/string_operations.h"

static struct value loop_attribute(const struct loop *loop, struct text name)
{
    int64_t index = loop->index;
    int64_t count = loop->items.count;
    if (text_is(name, "index0"))
        return value_integer(index);
    if (text_is(name, "index"))
        return value_integer(index + 1);
    if (text_is(name, "first"))
        return value_boolean(index == 0);
    if (text_is(name, "last"))
        return value_boolean(index == count - 1);
    if (text_is(name, "length"))
        return value_integer(count);
    if (text_is(name, "revindex0"))
        return value_integer(count - index - 1);
    if (text_is(name, "revindex"))
        return value_integer(count - index);
    if (text_is(name, "depth0")) /* Only a recursive loop goes deeper. */
        return value_integer(0);
    if (text_is(name, "depth"))
        return value_integer(1);
    if (text_is(name, "previtem") && index > 0)
        return loop->items.items[index - 1];
    if (text_is(name, "nextitem") && index + 1 < count)
        return loop->items.items[index + 1];
    return value_undefined(name);
}

static struct value bind_method(struct workspace *space, const struct builtin *method,
                                struct value value)
{
    struct value *subject = workspace_allocate(space, sizeof *subject);
    if (!subject)
        return value_none();
    *subject = value;
    return (struct value){.kind = VALUE_FUNCTION, .function = {method, subject}};
}

struct value value_attribute(struct workspace *space, struct value value, struct text name)
{
    const struct builtin *method = builtin_find_method(value.kind, name);
    if (method)
        return bind_method(space, method, value);
    if (value.kind == VALUE_UNDEFINED)
        return value_reject(space, value, "something with attributes");
    if (value.kind == VALUE_LOOP)
        return loop_attribute(value.loop, name);

    bool has_dict = value.kind == VALUE_DICT || value.kind == VALUE_NAMESPACE;
    const struct value *found = has_dict ? dict_find(space, value.dict, value_string(name)) : NULL;
    return found ? *found : value_undefined(name);
}

static struct value character_at(struct workspace *space, struct text text, int64_t index)
{
    struct character found;
    bool exists;
    if (index >= 0) {
        text = text_from(text, text_offset(space, text, index));
        exists = text_take_first(space, &text, &found);
    } else {
        if (index < -1)
            text = text_slice(text, 0, text_offset(space, text, index + 1));
        exists = text_take_last(space, &text, &found);
    }
    return exists ? value_string(found.text) : value_undefined(TEXT(""));
}

struct value value_item(struct workspace *space, struct value value, struct value key)
{
    const struct value *found = value.kind == VALUE_DICT ? dict_find(space, value.dict, key) : NULL;
    if (found)
        return *found;
    if (key.kind == VALUE_STRING)
        return value_attribute(space, value, key.text);
    if (value.kind == VALUE_UNDEFINED)
        return value_reject(space, value, "something with items");

    if (value_is_integral(key) && value.kind == VALUE_STRING)
        return character_at(space, value.text, key.integer);
    if (value_is_integral(key) && value_has_list(value)) {
        int64_t index = key.integer < 0 ? key.integer + value.list.count : key.integer;
        if (index >= 0 && index < value.list.count)
            return value.list.items[index];
    }
    return value_undefined(TEXT(""));
}

/* Walking backwards, a slice may stop at -1: just before the first item. */
static int64_t place_bound(struct workspace *space, struct value bound, int64_t count,
                           bool backwards, int64_t otherwise)
{
    if (bound.kind == VALUE_NONE)
        return otherwise;
    int64_t index = value_to_integer(space, bound);
    int64_t lowest = backwards ? -1 : 0;
    int64_t highest = backwards ? count - 1 : count;
    return index < 0 ? MAX(index + count, lowest) : MIN(index, highest);
}

static struct list slice_list(struct workspace *space, struct list list, struct value start,
                              struct value stop, int64_t step)
{
    int64_t count = list.count;
    bool backwards = step < 0;
    int64_t at = place_bound(space, start, count, backwards, backwards ? count - 1 : 0);
    int64_t end = place_bound(space, stop, count, backwards, backwards ? -1 : count);
    if (step == 1 && at < end)
        return (struct list){list.items + at, list.store, (uint32_t)(end - at)};

    struct list slice = {0};
    /* No longer than it takes to leave the list, so that `at` cannot overflow. */
    step = backwards ? MAX(step, -count - 1) : MIN(step, count + 1);
    for (; backwards ? at > end : at < end; at += step)
        list_append(space, &slice, list.items[at]);
    return slice;
}

static size_t offset_of_bound(struct workspace *space, struct text text, struct value bound,
                              size_t otherwise)
{
    if (bound.kind == VALUE_NONE)
        return otherwise;
    return text_offset(space, text, value_to_integer(space, bound));
}

struct value value_slice(struct workspace *space, struct value value, struct value start,
                         struct value stop, struct value step)
{
    int64_t stride = step.kind == VALUE_NONE ? 1 : value_to_integer(space, step);
    if (stride == 0) {
        workspace_fail(space, "a slice's step is zero");
        return value_none();
    }
    if (value_has_list(value))
        return value_list(value.kind, slice_list(space, value.list, start, stop, stride));
    if (value.kind != VALUE_STRING)
        return value_reject(space, value, "a list or a string");

    struct text text = value.text;
    if (stride == 1)
        return value_string(text_slice(text, offset_of_bound(space, text, start, 0),
                                       offset_of_bound(space, text, stop, text.length)));
    struct list characters = slice_list(space, value_iterate(space, value), start, stop, stride);
    return value_string(text_join(space, characters, TEXT("")));
}

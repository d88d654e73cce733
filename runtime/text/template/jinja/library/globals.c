/* The global functions: Jinja's, and the two that transformers adds. */
#include <string.h>
#include <time.h>

#include "base/arithmetic.h"
#include "runtime/text/template/jinja/library/builtins.h"
#include "runtime/text/template/jinja/values/print.h"

enum {
    MAX_RANGE_COUNT = 100000, /* As in Jinja's sandbox. */
    MAX_DATE_BYTES = 256,
};

static bool reach_number(struct workspace *space, uint32_t highest)
{
    if (highest < space->number_count)
        return true;
    uint32_t count = MAX(highest + 1, 2 * space->number_count);
    struct value *numbers = workspace_allocate(space, 2 * sizeof *numbers * count);
    if (!numbers || !workspace_spend(space, count))
        return false;
    space->zero = numbers + count;
    space->number_count = count;
    for (uint32_t i = 0; i < count; i++)
        space->zero[i] = *(space->zero - i) = value_integer(i);
    return true;
}

/* Templates scan the history from each message, and a list for each scan would take quadratic
 * memory. */
static struct list view_numbers(struct workspace *space, uint32_t first, uint32_t last)
{
    if (!reach_number(space, MAX(first, last)))
        return (struct list){0};
    if (first <= last)
        return (struct list){.items = space->zero + first, .count = last - first + 1};
    return (struct list){.items = space->zero - first, .count = first - last + 1};
}

static bool may_be_index(int64_t number)
{
    return number >= 0 && number < MAX_RANGE_COUNT;
}

static struct value range(const struct call *call)
{
    struct workspace *space = call->space;
    bool has_start = call->positional.count > 1;
    int64_t number = has_start ? call_integer(call, 0, 0) : 0;
    int64_t stop = value_to_integer(space, call_required(call, has_start ? 1 : 0));
    int64_t step = call_integer(call, 2, 1);
    if (step == 0)
        workspace_fail(space, "a range's step is zero");
    bool counts_by_ones = (step == 1 && number < stop) || (step == -1 && number > stop);
    if (counts_by_ones && may_be_index(number) && may_be_index(stop - step))
        return value_list(VALUE_LIST,
                          view_numbers(space, (uint32_t)number, (uint32_t)(stop - step)));

    struct list numbers = {0};
    while (!space->failed && (step > 0 ? number < stop : number > stop)) {
        if (numbers.count == MAX_RANGE_COUNT)
            workspace_fail(space, "a range has more than %d numbers", MAX_RANGE_COUNT);
        list_append(space, &numbers, value_integer(number));
        if (__builtin_add_overflow(number, step, &number))
            break;
    }
    return value_list(VALUE_LIST, numbers);
}

static void set_pairs(struct workspace *space, struct dict *dict, struct value source)
{
    struct list pairs =
        source.kind == VALUE_DICT ? dict_pairs(space, source.dict) : value_iterate(space, source);
    for (uint32_t i = 0; i < pairs.count && !space->failed; i++) {
        struct list pair = value_iterate(space, pairs.items[i]);
        if (pair.count == 2)
            dict_set(space, dict, pair.items[0], pair.items[1]);
        else
            value_reject(space, pairs.items[i], "a pair");
    }
}

static struct value make_mapping(const struct call *call)
{
    struct workspace *space = call->space;
    struct dict dict = {0};
    if (call->positional.count > 0)
        set_pairs(space, &dict, call->positional.items[0]);
    for (uint32_t i = 0; i < call->keywords.keys.count; i++)
        dict_set(space, &dict, call->keywords.keys.items[i], call->keywords.values.items[i]);

    struct value mapping = value_dict(space, dict);
    if (mapping.kind == VALUE_DICT)
        mapping.kind = call->builtin->variant;
    return mapping;
}

static struct value raise_exception(const struct call *call)
{
    struct text message = value_print(call->space, call_required(call, 0));
    workspace_refuse(call->space, "%.*s", TEXT_FORMAT(message));
    return value_none();
}

static struct value strftime_now(const struct call *call)
{
    struct text format = call_text(call, 0);
    char terminated[MAX_DATE_BYTES] = {0};
    time_t now = time(NULL);
    struct tm local;
    if (format.length >= sizeof terminated)
        workspace_fail(call->space, "the format of the date is too long");
    if (!localtime_r(&now, &local))
        workspace_fail(call->space, "the clock gives no date");
    if (!workspace_spend(call->space, MAX_DATE_BYTES))
        return value_none();
    memcpy(terminated, format.bytes, format.length);

    char date[4 * MAX_DATE_BYTES];
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral" /* strftime takes no further arguments. */
    size_t length = strftime(date, sizeof date, terminated, &local);
#pragma GCC diagnostic pop
    struct text text = TEXT("");
    text_append_derived(call->space, &text, date, utf8_valid_length(date, length), format);
    return value_string(text);
}

const struct builtin jinja_globals[] = {
    {"dict", make_mapping, .variant = VALUE_DICT, .takes_any_arguments = true},
    {"namespace", make_mapping, .variant = VALUE_NAMESPACE, .takes_any_arguments = true},
    {"raise_exception", raise_exception, .parameters = {"message"}},
    {"range", range, .parameters = {"start", "stop", "step"}},
    {"strftime_now", strftime_now, .parameters = {"format"}},
    {0},
};

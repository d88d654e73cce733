#include "runtime/text/template/jinja/library/builtins.h"

const struct builtin *builtin_find(const struct builtin *table, struct text name)
{
    for (; table->name && name.length > 0; table++) {
        if (table->name[0] == name.bytes[0] && text_is(name, table->name))
            return table;
    }
    return NULL;
}

const struct builtin *builtin_find_filter(struct text name)
{
    const struct builtin *filter = builtin_find(jinja_scalar_filters, name);
    return filter ? filter : builtin_find(jinja_sequence_filters, name);
}

const struct builtin *builtin_require_filter(struct workspace *space, struct text name)
{
    const struct builtin *filter = builtin_find_filter(name);
    if (!filter)
        workspace_lack(space, "the filter '%.*s'", TEXT_FORMAT(name));
    return filter;
}

const struct builtin *builtin_require_test(struct workspace *space, struct text name)
{
    const struct builtin *test = builtin_find(jinja_tests, name);
    if (!test)
        workspace_lack(space, "the test '%.*s'", TEXT_FORMAT(name));
    return test;
}

const struct builtin *builtin_find_method(enum value_kind kind, struct text name)
{
    switch (kind) {
    case VALUE_STRING:
        return builtin_find(jinja_string_methods, name);
    case VALUE_LIST:
    case VALUE_TUPLE:
        return builtin_find(jinja_list_methods, name);
    case VALUE_DICT:
        return builtin_find(jinja_dict_methods, name);
    case VALUE_LOOP:
        return builtin_find(jinja_loop_methods, name);
    default:
        return NULL;
    }
}

static bool has_parameter(const struct builtin *builtin, uint32_t index)
{
    return index < BUILTIN_MAX_PARAMETERS && builtin->parameters[index];
}

static void check_arguments(const struct call *call)
{
    const struct builtin *builtin = call->builtin;
    if (call->positional.count > 0 && !has_parameter(builtin, call->positional.count - 1))
        workspace_fail(call->space, "%s has too many arguments", builtin->name);

    for (uint32_t i = 0; i < call->keywords.keys.count; i++) {
        struct text name = call->keywords.keys.items[i].text;
        uint32_t index = call->positional.count;
        while (has_parameter(builtin, index) && !text_is(name, builtin->parameters[index]))
            index++;
        if (!has_parameter(builtin, index))
            workspace_fail(call->space, "%s cannot take the argument '%.*s'", builtin->name,
                           TEXT_FORMAT(name));
    }
}

struct value builtin_run(const struct call *call)
{
    if (!call->builtin->takes_any_arguments)
        check_arguments(call);
    if (!workspace_enter(call->space))
        return value_none();
    struct value result = call->builtin->run(call);
    workspace_leave(call->space);
    return result;
}

static const struct value *find_argument(const struct call *call, uint32_t index)
{
    if (index < call->positional.count)
        return &call->positional.items[index];
    if (!has_parameter(call->builtin, index))
        return NULL;
    struct text name = text_of_string(call->builtin->parameters[index]);
    return dict_find(call->space, &call->keywords, value_string(name));
}

struct value call_optional(const struct call *call, uint32_t index, struct value otherwise)
{
    const struct value *argument = find_argument(call, index);
    return argument ? *argument : otherwise;
}

struct value call_required(const struct call *call, uint32_t index)
{
    const struct value *argument = find_argument(call, index);
    if (!argument)
        workspace_fail(call->space, "%s has too few arguments", call->builtin->name);
    return argument ? *argument : value_none();
}

struct text call_text(const struct call *call, uint32_t index)
{
    return value_to_text(call->space, call_required(call, index));
}

int64_t call_integer(const struct call *call, uint32_t index, int64_t otherwise)
{
    struct value argument = call_optional(call, index, value_none());
    return argument.kind == VALUE_NONE ? otherwise : value_to_integer(call->space, argument);
}

bool call_flag(const struct call *call, uint32_t index)
{
    return value_is_true(call_optional(call, index, value_none()));
}

/* Expressions and calls. */
#include "runtime/text/template/jinja/interpreter.h"

static struct value look_up(struct workspace *space, const struct scope *scope, struct text name)
{
    for (; scope && workspace_spend(space, 1); scope = scope->outer) {
        const struct value *found = dict_find(space, &scope->variables, value_string(name));
        if (found)
            return *found;
    }
    const struct builtin *global = builtin_find(jinja_globals, name);
    if (global)
        return (struct value){.kind = VALUE_FUNCTION, .function = {.builtin = global}};
    return value_undefined(name);
}

static struct value evaluate_list(struct workspace *space, const struct scope *scope,
                                  const struct expression *item, enum value_kind kind)
{
    struct list list = {0};
    for (; item; item = item->next)
        list_append(space, &list, jinja_evaluate(space, scope, item));
    return value_list(kind, list);
}

static struct value evaluate_dict(struct workspace *space, const struct scope *scope,
                                  const struct expression *item)
{
    struct dict dict = {0};
    for (; item; item = item->next->next) {
        struct value key = jinja_evaluate(space, scope, item);
        dict_set(space, &dict, key, jinja_evaluate(space, scope, item->next));
    }
    return value_dict(space, dict);
}

static void unpack_keywords(struct call *call, struct value mapping)
{
    struct workspace *space = call->space;
    if (mapping.kind != VALUE_DICT)
        value_reject(space, mapping, "a mapping");
    for (uint32_t i = 0; !space->failed && i < mapping.dict->keys.count; i++) {
        struct text name = value_to_text(space, mapping.dict->keys.items[i]);
        dict_set(space, &call->keywords, value_string(name), mapping.dict->values.items[i]);
    }
}

static struct call evaluate_arguments(struct workspace *space, const struct scope *scope,
                                      const struct expression *argument)
{
    struct call call = {.space = space};
    for (; argument; argument = argument->next) {
        struct value value = jinja_evaluate(space, scope, argument);
        if (argument->keyword.length == 0)
            list_append(space, &call.positional, value);
        else if (text_is(argument->keyword, "*"))
            list_append_all(space, &call.positional, value_iterate(space, value));
        else if (text_is(argument->keyword, "**"))
            unpack_keywords(&call, value);
        else
            dict_set(space, &call.keywords, value_string(argument->keyword), value);
    }
    return call;
}

/* Arguments beyond a macro's parameters go to `varargs` and `kwargs`, if it mentions those. */
static void bind_surplus(const struct call *call, const struct statement *macro,
                         uint32_t parameter_count, struct dict *variables)
{
    struct workspace *space = call->space;
    struct list varargs = {0};
    for (uint32_t i = parameter_count; i < call->positional.count; i++)
        list_append(space, &varargs, call->positional.items[i]);
    struct dict kwargs = {0};
    for (uint32_t i = 0; i < call->keywords.keys.count; i++) {
        if (!dict_find(space, variables, call->keywords.keys.items[i]))
            dict_add(space, &kwargs, call->keywords.keys.items[i], call->keywords.values.items[i]);
    }

    if ((varargs.count > 0 && !macro->takes_varargs) ||
        (kwargs.keys.count > 0 && !macro->takes_kwargs))
        workspace_fail(space, "%.*s does not take these arguments", TEXT_FORMAT(macro->name));
    /* Added last, so that a parameter of the same name is found first. */
    if (macro->takes_varargs)
        dict_add(space, variables, value_string(TEXT("varargs")), value_list(VALUE_TUPLE, varargs));
    if (macro->takes_kwargs)
        dict_add(space, variables, value_string(TEXT("kwargs")), value_dict(space, kwargs));
}

static struct value call_macro(const struct call *call, struct value callee)
{
    struct workspace *space = call->space;
    const struct statement *macro = callee.macro.definition;
    struct scope *scope = jinja_new_scope(space, callee.macro.scope);
    if (!scope)
        return value_none();

    uint32_t index = 0;
    for (const struct expression *parameter = macro->parameters; parameter;
         parameter = parameter->next, index++) {
        struct value name = value_string(parameter->keyword);
        const struct value *given = index < call->positional.count
                                        ? &call->positional.items[index]
                                        : dict_find(space, &call->keywords, name);
        dict_add(space, &scope->variables, name,
                 given ? *given : jinja_evaluate(space, scope, parameter));
    }
    bind_surplus(call, macro, index, &scope->variables);
    return value_string(jinja_capture(space, scope, macro->body));
}

/* `left` is the callee, or the subject of a filter or a test. */
static struct value evaluate_call(struct workspace *space, const struct scope *scope,
                                  const struct expression *expression, struct value left)
{
    struct call call = evaluate_arguments(space, scope, expression->items);
    if (expression->kind == EXPRESSION_BUILTIN) {
        call.builtin = expression->builtin;
        call.subject = left;
    } else if (left.kind == VALUE_FUNCTION) {
        call.builtin = left.function.builtin;
        call.subject = left.function.subject ? *left.function.subject : value_none();
    } else if (left.kind == VALUE_MACRO) {
        return call_macro(&call, left);
    } else {
        return value_reject(space, left, "something to call");
    }
    return builtin_run(&call);
}

static struct value evaluate_slice(struct workspace *space, const struct scope *scope,
                                   const struct expression *bounds, struct value left)
{
    struct value start = jinja_evaluate(space, scope, bounds);
    struct value stop = jinja_evaluate(space, scope, bounds->next);
    return value_slice(space, left, start, stop, jinja_evaluate(space, scope, bounds->next->next));
}

/* The kinds that begin by evaluating their left side. */
static struct value apply(struct workspace *space, const struct scope *scope,
                          const struct expression *expression, struct value left)
{
    const struct expression *right = expression->right;
    switch (expression->kind) {
    case EXPRESSION_ATTRIBUTE:
        return value_attribute(space, left, expression->name);
    case EXPRESSION_ITEM:
        return value_item(space, left, jinja_evaluate(space, scope, right));
    case EXPRESSION_SLICE:
        return evaluate_slice(space, scope, expression->items, left);
    case EXPRESSION_CALL:
    case EXPRESSION_BUILTIN:
        return evaluate_call(space, scope, expression, left);
    case EXPRESSION_NOT:
        return value_boolean(!value_is_true(left));
    case EXPRESSION_NEGATION:
        return value_is_number(left)
                   ? value_operate(space, OPERATION_MULTIPLY, left, value_integer(-1))
                   : value_reject(space, left, "a number");
    case EXPRESSION_AND:
        return value_is_true(left) ? jinja_evaluate(space, scope, right) : left;
    case EXPRESSION_OR:
        return value_is_true(left) ? left : jinja_evaluate(space, scope, right);
    default:
        return value_operate(space, expression->operation, left,
                             jinja_evaluate(space, scope, right));
    }
}

static struct value evaluate_by_kind(struct workspace *space, const struct scope *scope,
                                     const struct expression *expression)
{
    switch (expression->kind) {
    case EXPRESSION_LITERAL:
        return expression->value;
    case EXPRESSION_VARIABLE:
        return look_up(space, scope, expression->name);
    case EXPRESSION_LIST:
        return evaluate_list(space, scope, expression->items, VALUE_LIST);
    case EXPRESSION_TUPLE:
        return evaluate_list(space, scope, expression->items, VALUE_TUPLE);
    case EXPRESSION_DICT:
        return evaluate_dict(space, scope, expression->items);
    case EXPRESSION_CAPTURE:
        return value_string(jinja_capture(space, jinja_new_scope(space, scope), expression->body));
    case EXPRESSION_LACKING:
        workspace_lack(space, "%.*s", TEXT_FORMAT(expression->name));
        return value_none();
    case EXPRESSION_CONDITIONAL:
        if (value_is_true(jinja_evaluate(space, scope, expression->condition)))
            return jinja_evaluate(space, scope, expression->left);
        return expression->right ? jinja_evaluate(space, scope, expression->right)
                                 : value_undefined(TEXT(""));
    default:
        return apply(space, scope, expression, jinja_evaluate(space, scope, expression->left));
    }
}

struct value jinja_evaluate(struct workspace *space, const struct scope *scope,
                            const struct expression *expression)
{
    if (!workspace_enter(space))
        return value_none();
    uint32_t outer_line = space->line;
    space->line = expression->line;
    struct value value = evaluate_by_kind(space, scope, expression);
    space->line = outer_line;
    workspace_leave(space);
    return value;
}

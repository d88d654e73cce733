/* Statements. */
#include "runtime/text/template/jinja/interpreter.h"
#include "runtime/text/template/jinja/values/print.h"

enum flow {
    FLOW_ONWARD,
    FLOW_BREAK,
    FLOW_CONTINUE,
};

static enum flow execute(struct workspace *space, struct scope *scope, const struct statement *body,
                         struct text *out);

struct scope *jinja_new_scope(struct workspace *space, const struct scope *outer)
{
    struct scope *scope = workspace_allocate(space, sizeof *scope);
    if (scope)
        *scope = (struct scope){.outer = outer};
    return scope;
}

static void assign(struct workspace *space, struct scope *scope, const struct expression *target,
                   struct value value)
{
    if (target->kind == EXPRESSION_VARIABLE) {
        dict_set(space, &scope->variables, value_string(target->name), value);
    } else if (target->kind == EXPRESSION_ATTRIBUTE) {
        struct value owner = jinja_evaluate(space, scope, target->left);
        if (owner.kind == VALUE_NAMESPACE)
            dict_set(space, owner.dict, value_string(target->name), value);
        else
            value_reject(space, owner, "a namespace");
    } else {
        struct list values = value_iterate(space, value);
        const struct expression *item = target->items;
        uint32_t count = 0;
        for (; item && count < values.count; item = item->next)
            assign(space, scope, item, values.items[count++]);
        if (item || count < values.count)
            workspace_fail(space, "%u values do not fit these names", values.count);
    }
}

/* Starts a pass in a clean scope, and returns whether the loop's condition admits the item. */
static bool begin_pass(struct workspace *space, struct scope *scope, const struct statement *loop,
                       const struct expression *condition, struct value item)
{
    dict_clear(&scope->variables);
    assign(space, scope, loop->target, item);
    return !condition || value_is_true(jinja_evaluate(space, scope, condition));
}

static struct list admitted_items(struct workspace *space, struct scope *scope,
                                  const struct statement *loop, struct list items)
{
    struct list admitted = {0};
    for (uint32_t i = 0; i < items.count && !space->failed; i++) {
        if (begin_pass(space, scope, loop, loop->condition, items.items[i]))
            list_append(space, &admitted, items.items[i]);
    }
    return admitted;
}

/* Whether this is `name.flag` or its negation, with a name that the loop does not set. */
static bool reads_outer_flag(const struct statement *loop, const struct expression *test)
{
    if (test->kind == EXPRESSION_NOT)
        test = test->left;
    return test->kind == EXPRESSION_ATTRIBUTE && test->left->kind == EXPRESSION_VARIABLE &&
           loop->target->kind == EXPRESSION_VARIABLE &&
           !text_equal(test->left->name, loop->target->name) && !text_is(test->left->name, "loop");
}

/* Templates that avoid `break` put the whole body under a flag. Once that leads to nothing, no pass
 * can change it, and going on would make a scan from each message quadratic. */
static bool is_switched_off(struct workspace *space, const struct scope *outer,
                            const struct statement *loop)
{
    const struct statement *only = loop->body;
    if (loop->condition || !only || only->next || only->kind != STATEMENT_IF ||
        !reads_outer_flag(loop, only->condition))
        return false;
    return !(value_is_true(jinja_evaluate(space, outer, only->condition)) ? only->body
                                                                          : only->otherwise);
}

static enum flow execute_for(struct workspace *space, const struct scope *outer,
                             const struct statement *loop, struct text *out)
{
    struct list items = value_iterate(space, jinja_evaluate(space, outer, loop->value));
    struct scope *scope = jinja_new_scope(space, outer);
    struct loop *state = workspace_allocate(space, sizeof *state);
    if (!scope || !state)
        return FLOW_ONWARD;

    /* The condition is tried as late as possible, since the body may change what it reads. */
    const struct expression *condition = loop->condition;
    if (condition && loop->looks_ahead) {
        items = admitted_items(space, scope, loop, items);
        condition = NULL;
    }
    *state = (struct loop){.items = condition ? (struct list){0} : items};

    bool finished_a_pass = false; /* In Jinja, a pass that jumps does not keep `else` away. */
    for (uint32_t i = 0; i < items.count && !space->failed; i++) {
        if (is_switched_off(space, outer, loop))
            return FLOW_ONWARD;
        if (!begin_pass(space, scope, loop, condition, items.items[i]))
            continue;
        state->index = condition ? state->items.count : i;
        if (condition)
            list_append(space, &state->items, items.items[i]);
        dict_set(space, &scope->variables, value_string(TEXT("loop")),
                 (struct value){.kind = VALUE_LOOP, .loop = state});
        enum flow flow = execute(space, scope, loop->body, out);
        finished_a_pass |= flow == FLOW_ONWARD;
        if (flow == FLOW_BREAK)
            break;
    }
    dict_clear(&scope->variables);
    return finished_a_pass ? FLOW_ONWARD : execute(space, scope, loop->otherwise, out);
}

static enum flow execute_one(struct workspace *space, struct scope *scope,
                             const struct statement *statement, struct text *out)
{
    switch (statement->kind) {
    case STATEMENT_PRINT:
        text_append(space, out, value_print(space, jinja_evaluate(space, scope, statement->value)));
        break;
    case STATEMENT_IF:
        if (value_is_true(jinja_evaluate(space, scope, statement->condition)))
            return execute(space, scope, statement->body, out);
        return execute(space, scope, statement->otherwise, out);
    case STATEMENT_FOR:
        return execute_for(space, scope, statement, out);
    case STATEMENT_SET:
        assign(space, scope, statement->target, jinja_evaluate(space, scope, statement->value));
        break;
    case STATEMENT_MACRO:
        dict_set(space, &scope->variables, value_string(statement->name),
                 (struct value){.kind = VALUE_MACRO, .macro = {statement, scope}});
        break;
    case STATEMENT_BREAK:
        return FLOW_BREAK;
    case STATEMENT_CONTINUE:
        return FLOW_CONTINUE;
    }
    return FLOW_ONWARD;
}

static enum flow execute(struct workspace *space, struct scope *scope, const struct statement *body,
                         struct text *out)
{
    enum flow flow = FLOW_ONWARD;
    if (!workspace_enter(space))
        return flow;
    uint32_t outer_line = space->line;
    for (; body && flow == FLOW_ONWARD && workspace_spend(space, 1); body = body->next) {
        space->line = body->line;
        flow = execute_one(space, scope, body, out);
    }
    space->line = outer_line;
    workspace_leave(space);
    return flow;
}

struct text jinja_capture(struct workspace *space, struct scope *scope,
                          const struct statement *body)
{
    struct text out = TEXT("");
    if (scope)
        execute(space, scope, body, &out);
    return out;
}

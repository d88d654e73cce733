/* Literals, names and brackets, and what follows them: attributes, subscripts, calls, filters and
 * tests. A builtin that we lack is found here, before any chat needs it. */
#include "runtime/text/template/jinja/syntax/parser.h"

#define IS_AMONG(text, ...) is_among(text, (const char *const[]){__VA_ARGS__, NULL})

static bool is_among(struct text text, const char *const *words)
{
    while (*words && !text_is(text, *words))
        words++;
    return *words != NULL;
}

/* Links an item, and returns where the next one goes. */
static const struct expression **link_item(const struct expression **tail, struct expression *item)
{
    *tail = item;
    return &item->next;
}

struct expression *jinja_parse_tuple(struct jinja_parser *parser, jinja_rule *parse_item)
{
    struct expression *first = parse_item(parser);
    if (!jinja_at(parser, ","))
        return first;
    struct expression *tuple = jinja_new_expression(parser, EXPRESSION_TUPLE, NULL);
    const struct expression **tail = link_item(&tuple->items, first);
    while (jinja_accept(parser, ",") && !IS_AMONG(parser->current->spelling, ")", "}}", "%}"))
        tail = link_item(tail, parse_item(parser));
    return tuple;
}

static struct expression *parse_parentheses(struct jinja_parser *parser)
{
    struct expression *inside = jinja_at(parser, ")")
                                    ? jinja_new_expression(parser, EXPRESSION_TUPLE, NULL)
                                    : jinja_parse_tuple(parser, jinja_parse_expression);
    jinja_expect(parser, ")");
    return inside;
}

static struct expression *parse_container(struct jinja_parser *parser, enum expression_kind kind,
                                          const char *closer)
{
    struct expression *container = jinja_new_expression(parser, kind, NULL);
    const struct expression **tail = &container->items;
    while (jinja_has_item(parser, closer, tail == &container->items)) {
        tail = link_item(tail, jinja_parse_expression(parser));
        if (kind == EXPRESSION_DICT) {
            jinja_expect(parser, ":");
            tail = link_item(tail, jinja_parse_expression(parser));
        }
    }
    return container;
}

static struct expression *parse_literal(struct jinja_parser *parser)
{
    struct value value = jinja_advance(parser)->value;
    while (value.kind == VALUE_STRING && jinja_at_kind(parser, LEXEME_LITERAL) &&
           parser->current->value.kind == VALUE_STRING)
        text_append(parser->space, &value.text, jinja_advance(parser)->value.text);
    return jinja_new_literal(parser, value);
}

/* One that needs no later item. */
static bool at_backward_loop_attribute(const struct jinja_parser *parser)
{
    return jinja_at(parser, ".") && IS_AMONG(parser->current->next->spelling, "index", "index0",
                                             "first", "previtem", "cycle");
}

/* Some names change how the loop or the macro around them runs. */
static void note_special_name(struct jinja_parser *parser, struct text name)
{
    if (parser->macro) {
        parser->macro->takes_varargs |= text_is(name, "varargs");
        parser->macro->takes_kwargs |= text_is(name, "kwargs");
    }
    if (parser->loop && text_is(name, "loop") && !at_backward_loop_attribute(parser))
        parser->loop->looks_ahead = true;
}

static struct expression *parse_name(struct jinja_parser *parser)
{
    struct text name = jinja_expect_name(parser);
    if (IS_AMONG(name, "true", "True", "false", "False"))
        return jinja_new_literal(parser, value_boolean(IS_AMONG(name, "true", "True")));
    if (IS_AMONG(name, "none", "None"))
        return jinja_new_literal(parser, value_none());

    note_special_name(parser, name);
    struct expression *variable = jinja_new_expression(parser, EXPRESSION_VARIABLE, NULL);
    variable->name = name;
    return variable;
}

static struct expression *parse_primary(struct jinja_parser *parser)
{
    if (jinja_at_kind(parser, LEXEME_NAME))
        return parse_name(parser);
    if (jinja_at_kind(parser, LEXEME_LITERAL))
        return parse_literal(parser);
    if (jinja_accept(parser, "("))
        return parse_parentheses(parser);
    if (jinja_accept(parser, "["))
        return parse_container(parser, EXPRESSION_LIST, "]");
    if (jinja_accept(parser, "{"))
        return parse_container(parser, EXPRESSION_DICT, "}");
    jinja_unexpected(parser, "an expression");
    return &parser->spare_expression;
}

static struct expression *parse_attribute(struct jinja_parser *parser, struct expression *subject)
{
    struct expression *access = jinja_new_expression(parser, EXPRESSION_ATTRIBUTE, subject);
    if (jinja_at_kind(parser, LEXEME_LITERAL) && parser->current->value.kind == VALUE_INTEGER) {
        access->kind = EXPRESSION_ITEM;
        access->right = parse_literal(parser);
    } else {
        access->name = jinja_expect_name(parser);
    }
    return access;
}

static struct expression *parse_bound(struct jinja_parser *parser)
{
    if (jinja_at(parser, ":") || jinja_at(parser, "]"))
        return jinja_new_literal(parser, value_none());
    return jinja_parse_expression(parser);
}

static struct expression *parse_subscript(struct jinja_parser *parser, struct expression *subject)
{
    struct expression *access = jinja_new_expression(parser, EXPRESSION_ITEM, subject);
    struct expression *start = parse_bound(parser);
    if (jinja_accept(parser, ":")) {
        access->kind = EXPRESSION_SLICE;
        struct expression *stop = parse_bound(parser);
        access->items = start;
        start->next = stop;
        stop->next = jinja_accept(parser, ":") ? parse_bound(parser)
                                               : jinja_new_literal(parser, value_none());
    } else {
        access->right = start;
    }
    jinja_expect(parser, "]");
    return access;
}

static void parse_arguments(struct jinja_parser *parser, struct expression *call)
{
    const struct expression **tail = &call->items;
    while (jinja_has_item(parser, ")", tail == &call->items)) {
        struct text keyword = TEXT("");
        if (jinja_accept(parser, "*")) {
            keyword = TEXT("*");
        } else if (jinja_accept(parser, "**")) {
            keyword = TEXT("**");
        } else if (lexeme_is(parser->current->next, "=")) {
            keyword = jinja_expect_name(parser);
            jinja_advance(parser);
        }
        struct expression *argument = jinja_parse_expression(parser);
        argument->keyword = keyword;
        tail = link_item(tail, argument);
    }
}

/* Templates serve many programs, so only running what we lack is an error. */
static void mark_as_lacking(struct jinja_parser *parser, struct expression *expression,
                            const char *kind, struct text name)
{
    expression->kind = EXPRESSION_LACKING;
    expression->name = TEXT("");
    text_printf(parser->space, &expression->name, "the %s '", kind);
    text_append(parser->space, &expression->name, name);
    text_append(parser->space, &expression->name, TEXT("'"));
}

static bool is_known_method(struct text name)
{
    return builtin_find_method(VALUE_STRING, name) || builtin_find_method(VALUE_LIST, name) ||
           builtin_find_method(VALUE_DICT, name) || builtin_find_method(VALUE_LOOP, name);
}

static struct expression *parse_call(struct jinja_parser *parser, struct expression *callee)
{
    struct expression *call = jinja_new_expression(parser, EXPRESSION_CALL, callee);
    if (callee->kind == EXPRESSION_ATTRIBUTE && !is_known_method(callee->name))
        mark_as_lacking(parser, call, "method", callee->name);
    if (callee->kind == EXPRESSION_VARIABLE &&
        IS_AMONG(callee->name, "caller", "cycler", "joiner", "lipsum", "loop", "super"))
        mark_as_lacking(parser, call, "function", callee->name);
    parse_arguments(parser, call);
    return call;
}

struct expression *jinja_parse_operand(struct jinja_parser *parser)
{
    struct expression *operand = parse_primary(parser);
    for (;;) {
        if (jinja_accept(parser, "."))
            operand = parse_attribute(parser, operand);
        else if (jinja_accept(parser, "["))
            operand = parse_subscript(parser, operand);
        else if (jinja_accept(parser, "("))
            operand = parse_call(parser, operand);
        else
            return operand;
    }
}

struct expression *jinja_parse_filter(struct jinja_parser *parser, struct expression *subject)
{
    struct text name = jinja_expect_name(parser);
    struct expression *filter = jinja_new_expression(parser, EXPRESSION_BUILTIN, subject);
    filter->builtin = builtin_find_filter(name);
    if (!filter->builtin)
        mark_as_lacking(parser, filter, "filter", name);
    if (jinja_accept(parser, "("))
        parse_arguments(parser, filter);
    return filter;
}

/* A test may take one argument without parentheses: x is divisibleby 3. */
static bool at_bare_argument(const struct jinja_parser *parser)
{
    if (jinja_at_kind(parser, LEXEME_NAME))
        return !IS_AMONG(parser->current->spelling, "and", "or", "if", "else");
    return jinja_at_kind(parser, LEXEME_LITERAL) || jinja_at(parser, "[") || jinja_at(parser, "{");
}

static struct expression *parse_test(struct jinja_parser *parser, struct expression *subject)
{
    bool negated = jinja_accept(parser, "not");
    struct expression *test = jinja_new_expression(parser, EXPRESSION_BUILTIN, subject);
    struct text name = jinja_expect_name(parser);
    test->builtin = builtin_find(jinja_tests, name);
    if (!test->builtin)
        mark_as_lacking(parser, test, "test", name);
    if (jinja_accept(parser, "("))
        parse_arguments(parser, test);
    else if (at_bare_argument(parser))
        test->items = jinja_parse_operand(parser);
    return negated ? jinja_new_expression(parser, EXPRESSION_NOT, test) : test;
}

struct expression *jinja_parse_filters_and_tests(struct jinja_parser *parser,
                                                 struct expression *subject)
{
    for (;;) {
        if (jinja_accept(parser, "|"))
            subject = jinja_parse_filter(parser, subject);
        else if (jinja_accept(parser, "is"))
            subject = parse_test(parser, subject);
        else
            return subject;
    }
}

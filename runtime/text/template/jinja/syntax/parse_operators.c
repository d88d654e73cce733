/* Expressions with operators. The rules stand in order of precedence, the tightest first. */
#include "base/arithmetic.h"
#include "runtime/text/template/jinja/syntax/parser.h"

enum precedence {
    PRECEDENCE_COMPARISON,
    PRECEDENCE_SUM,
    PRECEDENCE_CONCATENATION,
    PRECEDENCE_PRODUCT,
    PRECEDENCE_POWER,
    PRECEDENCE_SIGN,
};

static const struct {
    const char *word;
    enum precedence precedence;
    enum operation operation;
} operators[] = {
    {"==", PRECEDENCE_COMPARISON, OPERATION_EQUAL},
    {"!=", PRECEDENCE_COMPARISON, OPERATION_NOT_EQUAL},
    {"<", PRECEDENCE_COMPARISON, OPERATION_LESS},
    {"<=", PRECEDENCE_COMPARISON, OPERATION_LESS_OR_EQUAL},
    {">", PRECEDENCE_COMPARISON, OPERATION_GREATER},
    {">=", PRECEDENCE_COMPARISON, OPERATION_GREATER_OR_EQUAL},
    {"in", PRECEDENCE_COMPARISON, OPERATION_IN},
    {"not", PRECEDENCE_COMPARISON, OPERATION_NOT_IN},
    {"+", PRECEDENCE_SUM, OPERATION_ADD},
    {"-", PRECEDENCE_SUM, OPERATION_SUBTRACT},
    {"~", PRECEDENCE_CONCATENATION, OPERATION_CONCATENATE},
    {"*", PRECEDENCE_PRODUCT, OPERATION_MULTIPLY},
    {"/", PRECEDENCE_PRODUCT, OPERATION_DIVIDE},
    {"//", PRECEDENCE_PRODUCT, OPERATION_FLOOR_DIVIDE},
    {"%", PRECEDENCE_PRODUCT, OPERATION_MODULO},
    {"**", PRECEDENCE_POWER, OPERATION_POWER},
};

/* Every cycle of the grammar passes through here, which bounds its depth. */
static struct expression *descend(struct jinja_parser *parser, jinja_rule *rule)
{
    if (!workspace_enter(parser->space))
        return &parser->spare_expression;
    struct expression *expression = rule(parser);
    workspace_leave(parser->space);
    return expression;
}

static struct expression *parse_sign(struct jinja_parser *parser)
{
    if (jinja_accept(parser, "-"))
        return jinja_new_expression(parser, EXPRESSION_NEGATION, descend(parser, parse_sign));
    if (jinja_accept(parser, "+"))
        return descend(parser, parse_sign);
    return descend(parser, jinja_parse_operand);
}

/* The operation on `left` that stands here, still without its right side, or NULL. */
static struct expression *accept_operator(struct jinja_parser *parser, enum precedence precedence,
                                          const struct expression *left)
{
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (operators[i].precedence != precedence || !jinja_accept(parser, operators[i].word))
            continue;
        if (operators[i].operation == OPERATION_NOT_IN)
            jinja_expect(parser, "in");
        struct expression *expression = jinja_new_expression(parser, EXPRESSION_OPERATION, left);
        expression->operation = operators[i].operation;
        return expression;
    }
    return NULL;
}

/* All of these group to the left: in Jinja even `**` does. */
static struct expression *parse_arithmetic(struct jinja_parser *parser, enum precedence precedence)
{
    if (precedence == PRECEDENCE_SIGN)
        return jinja_parse_filters_and_tests(parser, parse_sign(parser));
    struct expression *left = parse_arithmetic(parser, precedence + 1);
    for (struct expression *next; (next = accept_operator(parser, precedence, left)); left = next)
        next->right = parse_arithmetic(parser, precedence + 1);
    return left;
}

static struct expression *combine(struct jinja_parser *parser, enum expression_kind kind,
                                  const struct expression *left, const struct expression *right)
{
    struct expression *expression = jinja_new_expression(parser, kind, left);
    expression->right = right;
    return expression;
}

/* a < b < c becomes a < b and b < c. */
static struct expression *parse_comparison(struct jinja_parser *parser)
{
    struct expression *operand = parse_arithmetic(parser, PRECEDENCE_SUM);
    struct expression *chain = NULL;
    for (struct expression *link;
         (link = accept_operator(parser, PRECEDENCE_COMPARISON, operand));) {
        operand = parse_arithmetic(parser, PRECEDENCE_SUM);
        link->right = operand;
        chain = chain ? combine(parser, EXPRESSION_AND, chain, link) : link;
    }
    return chain ? chain : operand;
}

static struct expression *parse_not(struct jinja_parser *parser)
{
    if (jinja_accept(parser, "not"))
        return jinja_new_expression(parser, EXPRESSION_NOT, descend(parser, parse_not));
    return parse_comparison(parser);
}

static struct expression *parse_and(struct jinja_parser *parser)
{
    struct expression *left = parse_not(parser);
    while (jinja_accept(parser, "and"))
        left = combine(parser, EXPRESSION_AND, left, parse_not(parser));
    return left;
}

struct expression *jinja_parse_or(struct jinja_parser *parser)
{
    struct expression *left = parse_and(parser);
    while (jinja_accept(parser, "or"))
        left = combine(parser, EXPRESSION_OR, left, parse_and(parser));
    return left;
}

static struct expression *parse_conditional(struct jinja_parser *parser)
{
    struct expression *expression = jinja_parse_or(parser);
    while (jinja_accept(parser, "if")) {
        expression = jinja_new_expression(parser, EXPRESSION_CONDITIONAL, expression);
        expression->condition = jinja_parse_or(parser);
        if (jinja_accept(parser, "else"))
            expression->right = jinja_parse_expression(parser);
    }
    return expression;
}

struct expression *jinja_parse_expression(struct jinja_parser *parser)
{
    return descend(parser, parse_conditional);
}

/* The parser's cursor over the lexemes. */
#include "runtime/text/template/jinja/syntax/parser.h"

#include <stdio.h>

enum {
    MAX_QUOTED_BYTES = 40
};

bool lexeme_is(const struct lexeme *lexeme, const char *word)
{
    return lexeme && (lexeme->kind == LEXEME_NAME || lexeme->kind == LEXEME_SYMBOL) &&
           text_is(lexeme->spelling, word);
}

bool jinja_at(const struct jinja_parser *parser, const char *word)
{
    return !parser->space->failed && lexeme_is(parser->current, word);
}

bool jinja_at_kind(const struct jinja_parser *parser, enum lexeme_kind kind)
{
    return !parser->space->failed && parser->current->kind == kind;
}

const struct lexeme *jinja_advance(struct jinja_parser *parser)
{
    const struct lexeme *left = parser->current;
    parser->space->line = left->line;
    if (left->next)
        parser->current = left->next;
    return left;
}

bool jinja_accept(struct jinja_parser *parser, const char *word)
{
    bool found = jinja_at(parser, word);
    if (found)
        jinja_advance(parser);
    return found;
}

void jinja_unexpected(struct jinja_parser *parser, const char *wanted)
{
    const struct lexeme *found = jinja_advance(parser);
    if (found->kind == LEXEME_END)
        workspace_fail(parser->space, "expected %s, not the end of the template", wanted);
    else
        workspace_fail(parser->space, "expected %s, not '%.*s'", wanted,
                       TEXT_FORMAT(text_slice(found->spelling, 0, MAX_QUOTED_BYTES)));
}

void jinja_expect(struct jinja_parser *parser, const char *word)
{
    if (jinja_accept(parser, word))
        return;
    char quoted[MAX_QUOTED_BYTES];
    (void)snprintf(quoted, sizeof quoted, "'%s'", word);
    jinja_unexpected(parser, quoted);
}

struct text jinja_expect_name(struct jinja_parser *parser)
{
    if (jinja_at_kind(parser, LEXEME_NAME))
        return jinja_advance(parser)->spelling;
    jinja_unexpected(parser, "a name");
    return TEXT("");
}

bool jinja_has_item(struct jinja_parser *parser, const char *closer, bool is_first)
{
    if (is_first || jinja_accept(parser, ","))
        return !jinja_accept(parser, closer) && !parser->space->failed;
    jinja_expect(parser, closer);
    return false;
}

struct expression *jinja_new_expression(struct jinja_parser *parser, enum expression_kind kind,
                                        const struct expression *left)
{
    struct expression *expression = workspace_allocate(parser->space, sizeof *expression);
    if (!expression)
        expression = &parser->spare_expression;
    *expression = (struct expression){.kind = kind, .line = parser->space->line, .left = left};
    return expression;
}

struct expression *jinja_new_literal(struct jinja_parser *parser, struct value value)
{
    struct expression *literal = jinja_new_expression(parser, EXPRESSION_LITERAL, NULL);
    literal->value = value;
    return literal;
}

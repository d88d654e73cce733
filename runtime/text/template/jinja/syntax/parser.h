/* A recursive-descent parser from lexemes to the tree of syntax.h. After a failure no lexeme
 * matches anything, so every loop ends, and the tree must be thrown away. */
#pragma once

#include <stdbool.h>

#include "runtime/text/template/jinja/syntax/lexer.h"
#include "runtime/text/template/jinja/syntax/syntax.h"

/* NULL for an empty template too. */
const struct statement *jinja_parse(struct workspace *space, const struct lexeme *lexemes);

/* The rest is for the parser's own files. */

struct jinja_parser {
    struct workspace *space;
    const struct lexeme *current;
    struct statement *loop;  /* The innermost around `current`, or NULL. */
    struct statement *macro; /* Likewise. */
    bool may_break;

    /* Handed out once allocation fails, so that no node is ever NULL. */
    struct expression spare_expression;
    struct statement spare_statement;
};

/* A word is a name or a symbol. */
bool lexeme_is(const struct lexeme *lexeme, const char *word);
bool jinja_at(const struct jinja_parser *parser, const char *word);
bool jinja_at_kind(const struct jinja_parser *parser, enum lexeme_kind kind);
const struct lexeme *jinja_advance(struct jinja_parser *parser); /* Returns the one that it left. */
bool jinja_accept(struct jinja_parser *parser, const char *word);
void jinja_expect(struct jinja_parser *parser, const char *word);
struct text jinja_expect_name(struct jinja_parser *parser);
void jinja_unexpected(struct jinja_parser *parser, const char *wanted);
/* Steps over the comma between items, and over `closer` at the end, where it returns false. */
bool jinja_has_item(struct jinja_parser *parser, const char *closer, bool is_first);

struct expression *jinja_new_expression(struct jinja_parser *parser, enum expression_kind kind,
                                        const struct expression *left);
struct expression *jinja_new_literal(struct jinja_parser *parser, struct value value);

typedef struct expression *jinja_rule(struct jinja_parser *parser);

/* parse_operators.c */
struct expression *jinja_parse_expression(struct jinja_parser *parser);
struct expression *jinja_parse_or(struct jinja_parser *parser); /* Leaves an `if` to the caller. */

/* parse_operands.c */
/* One item, or a tuple of them without parentheses. */
struct expression *jinja_parse_tuple(struct jinja_parser *parser, jinja_rule *parse_item);
/* A literal, a name or brackets, with its attributes, subscripts and calls. */
struct expression *jinja_parse_operand(struct jinja_parser *parser);
struct expression *jinja_parse_filter(struct jinja_parser *parser, struct expression *subject);
struct expression *jinja_parse_filters_and_tests(struct jinja_parser *parser,
                                                 struct expression *subject);

/* The {% tags %} and the text between them. */
#include "base/arithmetic.h"
#include "runtime/text/template/jinja/syntax/parser.h"

static const struct statement *parse_body(struct jinja_parser *parser);

static struct statement *new_statement(struct jinja_parser *parser)
{
    struct statement *statement = workspace_allocate(parser->space, sizeof *statement);
    if (!statement)
        statement = &parser->spare_statement;
    *statement = (struct statement){.kind = STATEMENT_PRINT, .line = parser->current->line};
    return statement;
}

/* From the end of a tag to the word of the tag that closes or divides it. */
static const struct statement *parse_block(struct jinja_parser *parser)
{
    jinja_accept(parser, ":");
    jinja_expect(parser, "%}");
    const struct statement *body = parse_body(parser);
    jinja_accept(parser, "{%");
    return body;
}

/* A block whose output becomes a value, which `break` cannot leave. */
static const struct statement *parse_closed_block(struct jinja_parser *parser, const char *end)
{
    bool may_break = parser->may_break;
    parser->may_break = false;
    const struct statement *body = parse_block(parser);
    parser->may_break = may_break;
    jinja_expect(parser, end);
    return body;
}

static struct expression *parse_capture(struct jinja_parser *parser, bool starts_with_filter,
                                        const char *end)
{
    struct expression *capture = jinja_new_expression(parser, EXPRESSION_CAPTURE, NULL);
    struct expression *filtered =
        starts_with_filter ? jinja_parse_filter(parser, capture) : capture;
    filtered = jinja_parse_filters_and_tests(parser, filtered);
    capture->body = parse_closed_block(parser, end);
    return filtered;
}

static void check_target(struct jinja_parser *parser, const struct expression *target)
{
    if (parser->space->failed || target->kind == EXPRESSION_VARIABLE ||
        (target->kind == EXPRESSION_ATTRIBUTE && target->left->kind == EXPRESSION_VARIABLE))
        return;
    if (target->kind != EXPRESSION_TUPLE)
        workspace_fail(parser->space, "only a name or a namespace's attribute can be set");
    for (const struct expression *item = target->items; item; item = item->next)
        check_target(parser, item);
}

static const struct expression *parse_target(struct jinja_parser *parser)
{
    const struct expression *target = jinja_parse_tuple(parser, jinja_parse_operand);
    check_target(parser, target);
    return target;
}

static void parse_if(struct jinja_parser *parser, struct statement *branch)
{
    for (;;) {
        branch->kind = STATEMENT_IF;
        branch->condition = jinja_parse_tuple(parser, jinja_parse_expression);
        branch->body = parse_block(parser);
        if (!jinja_accept(parser, "elif"))
            break;
        struct statement *next_branch = new_statement(parser);
        branch->otherwise = next_branch;
        branch = next_branch;
    }
    if (jinja_accept(parser, "else"))
        branch->otherwise = parse_block(parser);
    jinja_expect(parser, "endif");
}

static void parse_for(struct jinja_parser *parser, struct statement *loop)
{
    loop->kind = STATEMENT_FOR;
    loop->target = parse_target(parser);
    jinja_expect(parser, "in");
    loop->value = jinja_parse_tuple(parser, jinja_parse_or);
    if (jinja_accept(parser, "if"))
        loop->condition = jinja_parse_expression(parser);
    if (jinja_accept(parser, "recursive"))
        workspace_lack(parser->space, "a recursive loop");

    struct statement *outer_loop = parser->loop;
    bool may_break = parser->may_break;
    parser->loop = loop;
    parser->may_break = true;
    loop->body = parse_block(parser);
    parser->loop = outer_loop;
    parser->may_break = may_break;

    if (jinja_accept(parser, "else"))
        loop->otherwise = parse_block(parser);
    jinja_expect(parser, "endfor");
}

static void parse_set(struct jinja_parser *parser, struct statement *set)
{
    set->kind = STATEMENT_SET;
    set->target = parse_target(parser);
    set->value = jinja_accept(parser, "=") ? jinja_parse_tuple(parser, jinja_parse_expression)
                                           : parse_capture(parser, false, "endset");
}

static void parse_macro(struct jinja_parser *parser, struct statement *macro)
{
    macro->kind = STATEMENT_MACRO;
    macro->name = jinja_expect_name(parser);
    jinja_expect(parser, "(");
    const struct expression **tail = &macro->parameters;
    while (jinja_has_item(parser, ")", !macro->parameters)) {
        struct text name = jinja_expect_name(parser);
        struct expression *parameter = jinja_accept(parser, "=")
                                           ? jinja_parse_expression(parser)
                                           : jinja_new_literal(parser, value_undefined(name));
        parameter->keyword = name;
        *tail = parameter;
        tail = &parameter->next;
    }

    struct statement *outer_macro = parser->macro;
    parser->macro = macro;
    macro->body = parse_closed_block(parser, "endmacro");
    parser->macro = outer_macro;
}

static void parse_filter_block(struct jinja_parser *parser, struct statement *print)
{
    print->value = parse_capture(parser, true, "endfilter");
}

/* transformers uses it to mark the assistant's text for training. */
static void parse_generation(struct jinja_parser *parser, struct statement *print)
{
    print->value = parse_capture(parser, false, "endgeneration");
}

static void parse_jump(struct jinja_parser *parser, struct statement *jump,
                       enum statement_kind kind)
{
    jump->kind = kind;
    if (!parser->may_break)
        workspace_fail(parser->space, "break or continue stands outside a loop");
}

static void parse_break(struct jinja_parser *parser, struct statement *jump)
{
    parse_jump(parser, jump, STATEMENT_BREAK);
}

static void parse_continue(struct jinja_parser *parser, struct statement *jump)
{
    parse_jump(parser, jump, STATEMENT_CONTINUE);
}

static void parse_tag(struct jinja_parser *parser, struct statement *statement)
{
    static const struct {
        const char *word;
        void (*parse)(struct jinja_parser *parser, struct statement *statement);
    } tags[] = {
        {"if", parse_if},
        {"for", parse_for},
        {"set", parse_set},
        {"macro", parse_macro},
        {"filter", parse_filter_block},
        {"generation", parse_generation},
        {"break", parse_break},
        {"continue", parse_continue},
    };
    for (size_t i = 0; i < COUNT_OF(tags); i++) {
        if (jinja_accept(parser, tags[i].word)) {
            tags[i].parse(parser, statement);
            jinja_expect(parser, "%}");
            return;
        }
    }
    struct text word = jinja_expect_name(parser);
    workspace_lack(parser->space, "the tag {%% %.*s %%}", TEXT_FORMAT(word));
}

static bool at_end_of_body(const struct jinja_parser *parser)
{
    if (!jinja_at(parser, "{%"))
        return parser->space->failed || jinja_at_kind(parser, LEXEME_END);
    const struct lexeme *word = parser->current->next;
    return lexeme_is(word, "elif") || lexeme_is(word, "else") ||
           text_starts_with(word->spelling, TEXT("end"));
}

static const struct statement *parse_body(struct jinja_parser *parser)
{
    if (!workspace_enter(parser->space))
        return NULL;
    const struct statement *first = NULL;
    for (const struct statement **tail = &first; !at_end_of_body(parser);) {
        struct statement *statement = new_statement(parser);
        if (jinja_accept(parser, "{%")) {
            parse_tag(parser, statement);
        } else if (jinja_accept(parser, "{{")) {
            statement->value = jinja_parse_tuple(parser, jinja_parse_expression);
            jinja_expect(parser, "}}");
        } else {
            statement->value = jinja_new_literal(parser, jinja_advance(parser)->value);
        }
        *tail = statement;
        tail = &statement->next;
    }
    workspace_leave(parser->space);
    return first;
}

const struct statement *jinja_parse(struct workspace *space, const struct lexeme *lexemes)
{
    struct jinja_parser parser = {.space = space, .current = lexemes};
    const struct statement *body = parse_body(&parser);
    if (jinja_accept(&parser, "{%"))
        jinja_unexpected(&parser, "a tag that opens something");
    return space->failed ? NULL : body;
}

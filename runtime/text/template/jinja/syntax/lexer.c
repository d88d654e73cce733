#include "runtime/text/template/jinja/syntax/lexer.h"

#include <ctype.h>

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "runtime/text/template/jinja/values/string_operations.h"

struct lexer {
    struct workspace *space; /* Its line is the line of `rest`. */
    const char *source_start;
    struct text rest;
    const struct lexeme **tail;
    bool follows_dot;
};

static void advance_to(struct lexer *lexer, struct text rest)
{
    for (const char *byte = lexer->rest.bytes; byte < rest.bytes; byte++)
        lexer->space->line += *byte == '\n';
    lexer->rest = rest;
}

static struct text without_space(struct lexer *lexer, struct text text, enum text_ends ends)
{
    return text_strip(lexer->space, text, ends, value_none());
}

static void emit(struct lexer *lexer, enum lexeme_kind kind, struct text spelling,
                 struct value value)
{
    struct lexeme *lexeme = workspace_allocate(lexer->space, sizeof *lexeme);
    if (!lexeme)
        return;
    *lexeme = (struct lexeme){kind, lexer->space->line, spelling, value, NULL};
    *lexer->tail = lexeme;
    lexer->tail = &lexeme->next;
    lexer->follows_dot = kind == LEXEME_SYMBOL && text_is(spelling, ".");
}

/* A tag opens with a brace, one of "{%#", and perhaps a sign. */
static char opening_sign(struct text tag)
{
    bool has_sign = tag.length > 2 && byte_is_one_of(tag.bytes[2], "-+");
    return has_sign ? tag.bytes[2] : '\0';
}

static struct text after_opening(struct text tag)
{
    return text_from(tag, opening_sign(tag) ? 3 : 2);
}

static struct text next_tag(struct text text)
{
    for (size_t i = 0; i + 1 < text.length; i++) {
        if (text.bytes[i] == '{' && byte_is_one_of(text.bytes[i + 1], "{%#"))
            return text_from(text, i);
    }
    return text_from(text, text.length);
}

static struct text without_indentation(struct lexer *lexer, struct text text)
{
    size_t newline = text_find_last(lexer->space, text, TEXT("\n"));
    bool starts_line = text.bytes == lexer->source_start || text.bytes[-1] == '\n';
    if (newline == TEXT_NOT_FOUND && !starts_line)
        return text;
    size_t line_start = newline == TEXT_NOT_FOUND ? 0 : newline + 1;
    bool is_blank = without_space(lexer, text_from(text, line_start), TEXT_START).length == 0;
    return is_blank ? text_slice(text, 0, line_start) : text;
}

static void emit_text_before(struct lexer *lexer, struct text tag)
{
    struct text text = text_slice(lexer->rest, 0, lexer->rest.length - tag.length);
    if (opening_sign(tag) == '-')
        text = without_space(lexer, text, TEXT_END);
    else if (tag.length > 0 && !opening_sign(tag) && tag.bytes[1] != '{')
        text = without_indentation(lexer, text);
    if (text.length > 0)
        emit(lexer, LEXEME_TEXT, text, value_string(text));
    advance_to(lexer, tag);
}

/* Takes `closer` off `rest`, with its sign and the white space that goes with it. */
static bool skip_closer(struct lexer *lexer, struct text *rest, struct text closer,
                        bool trims_newline)
{
    bool strips = text_starts_with(*rest, TEXT("-"));
    bool keeps = text_starts_with(*rest, TEXT("+")) && trims_newline;
    struct text after = text_from(*rest, strips || keeps);
    if (!text_starts_with(after, closer))
        return false;
    after = text_from(after, closer.length);
    if (strips)
        after = without_space(lexer, after, TEXT_START);
    else if (trims_newline && !keeps && text_starts_with(after, TEXT("\n")))
        after = text_from(after, 1);
    *rest = after;
    return true;
}

static void lex_comment(struct lexer *lexer)
{
    struct text rest = after_opening(lexer->rest);
    while (rest.length > 0) {
        if (skip_closer(lexer, &rest, TEXT("#}"), true)) {
            advance_to(lexer, rest);
            return;
        }
        rest = text_from(rest, 1);
    }
    workspace_fail(lexer->space, "a comment is not closed");
}

/* Takes a tag that holds just this word off `tag`. */
static bool skip_word_tag(struct lexer *lexer, struct text *tag, struct text word,
                          bool trims_newline)
{
    struct text rest = without_space(lexer, after_opening(*tag), TEXT_START);
    if (!text_starts_with(*tag, TEXT("{%")) || !text_starts_with(rest, word))
        return false;
    rest = without_space(lexer, text_from(rest, word.length), TEXT_START);
    if (!skip_closer(lexer, &rest, TEXT("%}"), trims_newline))
        return false;
    *tag = rest;
    return true;
}

static void lex_raw_text(struct lexer *lexer)
{
    for (struct text tag = next_tag(lexer->rest); tag.length > 0;
         tag = next_tag(text_from(tag, 1))) {
        struct text after = tag;
        if (skip_word_tag(lexer, &after, TEXT("endraw"), true)) {
            emit_text_before(lexer, tag);
            advance_to(lexer, after);
            return;
        }
    }
    workspace_fail(lexer->space, "{%% raw %%} is not closed");
}

static size_t name_length(struct text text)
{
    size_t length = 0;
    while (length < text.length &&
           (isalnum((uint8_t)text.bytes[length]) || text.bytes[length] == '_'))
        length++;
    return length;
}

static size_t symbol_length(struct text text)
{
    static const char *const pairs[] = {"**", "//", "==", "!=", "<=", ">="};
    static const char singles[] = "+-*/%~<>=.,:|()[]{}";
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (text_starts_with(text, text_of_string(pairs[i])))
            return 2;
    }
    return byte_is_one_of(text.bytes[0], singles) ? 1 : 0;
}

static void lex_word(struct lexer *lexer)
{
    struct text rest = lexer->rest;
    enum lexeme_kind kind = LEXEME_LITERAL;
    struct value value = value_none();
    struct character stranger;
    if (rest.bytes[0] == '"' || rest.bytes[0] == '\'') {
        value = jinja_lex_string(lexer->space, &rest);
    } else if (isdigit((uint8_t)rest.bytes[0])) {
        value = jinja_lex_number(lexer->space, &rest, lexer->follows_dot);
    } else if (name_length(rest) > 0) {
        kind = LEXEME_NAME;
        rest = text_from(rest, name_length(rest));
    } else if (symbol_length(rest) > 0) {
        kind = LEXEME_SYMBOL;
        rest = text_from(rest, symbol_length(rest));
    } else if (text_take_first(lexer->space, &rest, &stranger)) {
        workspace_fail(lexer->space, "unexpected character '%.*s'", TEXT_FORMAT(stranger.text));
    }
    emit(lexer, kind, text_slice(lexer->rest, 0, lexer->rest.length - rest.length), value);
    advance_to(lexer, rest);
}

static void lex_tag(struct lexer *lexer)
{
    bool is_statement = lexer->rest.bytes[1] == '%';
    struct text closer = is_statement ? TEXT("%}") : TEXT("}}");
    emit(lexer, LEXEME_SYMBOL, text_slice(lexer->rest, 0, 2), value_none());
    advance_to(lexer, after_opening(lexer->rest));

    /* In {{ {"a": {"b": 1}} }} only the last pair of braces closes the tag. */
    for (int open_braces = 0; !lexer->space->failed;) {
        advance_to(lexer, without_space(lexer, lexer->rest, TEXT_START));
        struct text rest = lexer->rest;
        if (rest.length == 0)
            return; /* The parser says what is missing. */
        if (open_braces == 0 && skip_closer(lexer, &rest, closer, is_statement)) {
            emit(lexer, LEXEME_SYMBOL, closer, value_none());
            advance_to(lexer, rest);
            return;
        }
        open_braces += (rest.bytes[0] == '{') - (rest.bytes[0] == '}');
        lex_word(lexer);
    }
}

const struct lexeme *jinja_lex(struct workspace *space, struct text source)
{
    source = text_replace(space, source, TEXT("\r\n"), TEXT("\n"), TEXT_NO_LIMIT);
    source = text_replace(space, source, TEXT("\r"), TEXT("\n"), TEXT_NO_LIMIT);
    if (text_ends_with(source, TEXT("\n")))
        source.length--;

    const struct lexeme *first = NULL;
    struct lexer lexer = {space, .source_start = source.bytes, .rest = source, .tail = &first};
    space->line = 1;
    while (!space->failed) {
        struct text tag = next_tag(lexer.rest);
        emit_text_before(&lexer, tag);
        if (tag.length == 0)
            break;
        if (tag.bytes[1] == '#') {
            lex_comment(&lexer);
        } else if (skip_word_tag(&lexer, &tag, TEXT("raw"), false)) {
            advance_to(&lexer, tag);
            lex_raw_text(&lexer);
        } else {
            lex_tag(&lexer);
        }
    }
    emit(&lexer, LEXEME_END, TEXT(""), value_none());
    return space->failed ? NULL : first;
}

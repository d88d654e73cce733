#include "runtime/text/template/jinja/jinja.h"

#include "base/buffer.h"
#include "runtime/text/template/jinja/interpreter.h"
#include "runtime/text/template/jinja/syntax/parser.h"

struct jinja {
    struct buffer source;
    struct workspace space;
    const struct statement *body;
};

static bool compile(struct jinja *jinja, const char *source, size_t length, struct error *err)
{
    if (!utf8_is_valid(source, length))
        return error_set(err, ERROR_INVALID, "the chat template is not UTF-8");
    buffer_append(&jinja->source, source, length);
    if (!buffer_check(&jinja->source, err))
        return false;

    struct workspace *space = &jinja->space;
    const struct lexeme *lexemes =
        jinja_lex(space, text_of_bytes(space, jinja->source.data, length, false));
    if (lexemes)
        jinja->body = jinja_parse(space, lexemes);
    return workspace_check(space, err);
}

struct jinja *jinja_new(const char *source, size_t length, struct error *err)
{
    SCOPED(jinja) *jinja = calloc(1, sizeof *jinja);
    if (!jinja) {
        error_out_of_memory(err);
        return NULL;
    }
    return compile(jinja, source, length, err) ? MOVE(jinja) : NULL;
}

void jinja_free(struct jinja *jinja)
{
    if (!jinja)
        return;
    buffer_release(&jinja->source);
    workspace_release(&jinja->space);
    free(jinja);
}

const char *jinja_source(const struct jinja *jinja)
{
    return jinja->source.data;
}

struct text jinja_render(const struct jinja *jinja, struct workspace *space, struct dict variables)
{
    const struct scope given = {.variables = variables};
    return jinja_capture(space, jinja_new_scope(space, &given), jinja->body);
}

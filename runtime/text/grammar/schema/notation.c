#include "runtime/text/grammar/schema/notation.h"

#include <string.h>

#include "base/arithmetic.h"
#include "runtime/text/grammar/schema/keywords.h"
#include "runtime/text/grammar/terms/derivative.h"
#include "runtime/text/grammar/terms/regex.h"

#define SPACE "[ \\t\\r\\n]*"
#define BARE_KEY "[A-Za-z0-9_$.-]+"
#define TAGGED_KEY "[^<>\\n]+"

uint32_t notation_string_rule(struct workshop *shop, const struct notation *notation, uint32_t term,
                              uint32_t max_length)
{
    if (!notation->quote)
        return string_rule(shop, term, max_length);
    return fenced_string_rule(shop, (struct fence){notation->quote, "", notation->quote}, term,
                              max_length);
}

uint32_t with_python_words(struct terms *terms, uint32_t term)
{
    static const char *const words[][2] = {{"true", "True"}, {"false", "False"}, {"null", "None"}};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (term_matches(terms, term, words[i][0], strlen(words[i][0])))
            term = term_or(terms, term, regex_of(terms, words[i][1]));
    return term;
}

uint32_t texts_read_as(struct terms *terms, unsigned types)
{
    static const struct {
        unsigned types;
        const char *pattern;
    } readings[] = {
        {TYPE_NULL, SPACE "(null|None)" SPACE},
        {TYPE_BOOLEAN, SPACE "([tT]rue|[fF]alse)" SPACE},
        {TYPE_NUMBER, SPACE "-?(0|[1-9][0-9]*)(\\.[0-9]+)?([eE][-+]?[0-9]+)?" SPACE},
        {TYPE_ARRAY, SPACE "\\[[^]*"},
        {TYPE_OBJECT, SPACE "\\{[^]*"},
    };
    uint32_t term = TERM_NOTHING;
    for (size_t i = 0; i < COUNT_OF(readings); i++)
        if (readings[i].types & types)
            term = term_or(terms, term, regex_of(terms, readings[i].pattern));
    return term;
}

static uint32_t emit_after_key(struct workshop *shop, const struct argument_tags *tags,
                               uint32_t next)
{
    if (!tags)
        return program_byte(&shop->program, ':', emit_space(shop, next));
    return *tags->value_open ? emit_marker(shop, tags->gap, next) : next;
}

uint32_t emit_key(struct workshop *shop, const struct notation *notation,
                  const struct argument_tags *tags, const char *name, size_t length, uint32_t next)
{
    struct terms *terms = &shop->terms;
    if (!tags && !notation->quote)
        return emit_quoted(shop, name, length, emit_after_key(shop, NULL, next));
    if (tags && !term_matches(terms, regex_of(terms, TAGGED_KEY), name, length) && !terms->loosens)
        budget_fail(&shop->budget, ERROR_UNSUPPORTED,
                    "the name `%.100s` cannot be written in this model's calls", name);
    return emit_any_key(shop, notation, tags, term_literal(terms, name, length), next);
}

uint32_t emit_any_key(struct workshop *shop, const struct notation *notation,
                      const struct argument_tags *tags, uint32_t term, uint32_t next)
{
    struct terms *terms = &shop->terms;
    uint32_t rules[2] = {NODE_DEAD, NODE_DEAD};
    if (tags) {
        rules[0] =
            fenced_string_rule(shop, (struct fence){tags->key_open, "", tags->key_close},
                               term_and(terms, term, regex_of(terms, TAGGED_KEY)), UNBOUNDED);
    } else {
        if (notation->quote) {
            uint32_t bare = regex_of(terms, BARE_KEY);
            rules[1] = bare_value_rule(shop, term_and(terms, term, bare));
            term = term_and(terms, term, term_not(terms, bare));
        }
        rules[0] = notation_string_rule(shop, notation, term, UNBOUNDED);
    }
    return program_call_any(&shop->program, rules, COUNT_OF(rules),
                            emit_after_key(shop, tags, next));
}

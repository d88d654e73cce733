#include "runtime/text/grammar/terms/regex.h"

#include <ctype.h>
#include <string.h>

#include "base/arithmetic.h"
#include "runtime/text/grammar/terms/regex_reader.h"

enum {
    MOST_ROUNDS = 100 * 1000 * 1000 /* Keeps a count from overflowing; no budget reaches it. */
};

struct quantifier {
    uint32_t least;
    uint32_t most;
};

static uint32_t read_alternatives(struct regex_reader *reader);

static uint32_t read_count(struct regex_reader *reader, uint32_t otherwise)
{
    size_t start = reader->at;
    uint32_t count = 0;
    while (reader->at < reader->length && isdigit((uint8_t)reader->pattern[reader->at])) {
        count = count * 10 + (uint32_t)(reader->pattern[reader->at++] - '0');
        count = MIN(count, MOST_ROUNDS);
    }
    return reader->at > start ? count : otherwise;
}

/* A brace that opens no count is an ordinary character. */
static bool read_braces(struct regex_reader *reader, struct quantifier *quantifier)
{
    struct regex_reader ahead = *reader;
    if (!regex_take(&ahead, "{") || regex_take(&ahead, "}"))
        return false;
    quantifier->least = read_count(&ahead, 0);
    quantifier->most = regex_take(&ahead, ",") ? read_count(&ahead, UNBOUNDED) : quantifier->least;
    if (!regex_take(&ahead, "}"))
        return false;
    *reader = ahead;
    if (quantifier->least > quantifier->most)
        regex_invalid(reader, "counts in the wrong order");
    return true;
}

static bool read_quantifier(struct regex_reader *reader, struct quantifier *quantifier)
{
    if (regex_take(reader, "*"))
        *quantifier = (struct quantifier){0, UNBOUNDED};
    else if (regex_take(reader, "+"))
        *quantifier = (struct quantifier){1, UNBOUNDED};
    else if (regex_take(reader, "?"))
        *quantifier = (struct quantifier){0, 1};
    else if (!read_braces(reader, quantifier))
        return false;
    /* Being lazy changes which match is found, but not whether there is one. */
    if (!regex_take(reader, "?") && regex_take(reader, "+"))
        regex_unsupported(reader, "a possessive quantifier");
    return true;
}

static uint32_t read_to_parenthesis(struct regex_reader *reader)
{
    uint32_t term = read_alternatives(reader);
    return regex_take(reader, ")") ? term : regex_invalid(reader, "an unclosed group");
}

static uint32_t read_look_ahead(struct regex_reader *reader, bool negative)
{
    struct terms *terms = reader->terms;
    reader->generous ^= negative;
    uint32_t rest = term_concat(terms, read_to_parenthesis(reader), TERM_ANYTHING);
    reader->generous ^= negative;
    return term_look(terms, negative ? term_not(terms, rest) : rest);
}

static uint32_t read_group(struct regex_reader *reader)
{
    if (regex_take(reader, "?="))
        return read_look_ahead(reader, false);
    if (regex_take(reader, "?!"))
        return read_look_ahead(reader, true);
    if (regex_take(reader, "?<=") || regex_take(reader, "?<!"))
        return regex_unsupported(reader, "a look-behind");
    if (regex_take(reader, "?<") || regex_take(reader, "?P<")) {
        while (reader->at < reader->length && !regex_take(reader, ">"))
            reader->at++;
    } else if (!regex_take(reader, "?:") && regex_take(reader, "?")) {
        return regex_unsupported(reader, "a flag or a special group");
    }
    return read_to_parenthesis(reader);
}

static uint32_t read_atom(struct regex_reader *reader)
{
    struct quantifier stray;
    if (read_quantifier(reader, &stray))
        return regex_invalid(reader, "a quantifier with nothing to repeat");
    if (regex_take(reader, "("))
        return read_group(reader);
    if (regex_take(reader, "^") || regex_take(reader, "\\A"))
        return TERM_START;
    if (regex_take(reader, "$") || regex_take(reader, "\\Z") || regex_take(reader, "\\z"))
        return term_look(reader->terms, TERM_EMPTY);
    if (regex_take(reader, "\\b") || regex_take(reader, "\\B"))
        return regex_unsupported(reader, "a word boundary");
    return term_character(reader->terms, regex_read_set(reader));
}

static uint32_t read_sequence(struct regex_reader *reader)
{
    struct terms *terms = reader->terms;
    SCOPED_WORDS parts = {0};
    while (!terms->budget->failed && reader->at < reader->length &&
           reader->pattern[reader->at] != '|' && reader->pattern[reader->at] != ')') {
        uint32_t atom = read_atom(reader);
        struct quantifier quantifier;
        if (read_quantifier(reader, &quantifier))
            atom = term_repeat(terms, atom, quantifier.least, quantifier.most);
        words_push(terms->budget, &parts, atom);
    }
    return term_concat_all(terms, &parts);
}

static uint32_t read_alternatives(struct regex_reader *reader)
{
    struct budget *budget = reader->terms->budget;
    if (!budget_enter(budget))
        return TERM_NOTHING;
    SCOPED_WORDS options = {0};
    do
        words_push(budget, &options, read_sequence(reader));
    while (!budget->failed && regex_take(reader, "|"));
    budget_leave(budget);
    return term_or_all(reader->terms, &options);
}

static uint32_t read_pattern(struct terms *terms, const char *pattern, size_t length, bool generous)
{
    struct regex_reader reader = {terms, pattern, length, .generous = generous};
    budget_spend(terms->budget, length);
    uint32_t term = read_alternatives(&reader);
    return reader.at == length ? term : regex_invalid(&reader, "a stray parenthesis");
}

uint32_t regex_whole(struct terms *terms, const char *pattern, size_t length)
{
    return read_pattern(terms, pattern, length, false);
}

uint32_t regex_of(struct terms *terms, const char *pattern)
{
    return regex_whole(terms, pattern, strlen(pattern));
}

static uint32_t anywhere(struct terms *terms, uint32_t term)
{
    bool is_anchored =
        term_kind(terms, term) == TERM_CONCAT && term_argument(terms, term, 0) == TERM_START;
    return term_concat(terms, is_anchored ? TERM_EMPTY : TERM_ANYTHING,
                       term_concat(terms, term, TERM_ANYTHING));
}

uint32_t regex_found(struct terms *terms, const char *pattern, size_t length)
{
    return anywhere(terms, read_pattern(terms, pattern, length, false));
}

uint32_t regex_not_found(struct terms *terms, const char *pattern, size_t length)
{
    return term_not(terms, anywhere(terms, read_pattern(terms, pattern, length, true)));
}

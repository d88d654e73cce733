#include "runtime/text/tokenizer/file/definition.h"

#include <string.h>

#include "base/utf8.h"
#include "runtime/text/tokenizer/tokens/vocabulary.h"

static bool fail(struct definition_scanner *scanner, const char *expected)
{
    if (scanner->failed)
        return false;
    scanner->failed = true;
    return error_set(scanner->err, ERROR_INVALID, "expected %s", expected);
}

/* The next byte that is not white space, or NUL at the end. */
static char peek(struct definition_scanner *scanner)
{
    for (; scanner->at < scanner->end; scanner->at++) {
        char byte = *scanner->at;
        if (byte != ' ' && byte != '\n' && byte != '\r' && byte != '\t')
            return byte;
    }
    return '\0';
}

static bool take(struct definition_scanner *scanner, char byte)
{
    if (peek(scanner) != byte)
        return false;
    scanner->at++;
    return true;
}

/* Steps to the next item of an object or list, whose `brackets` are "{}" or "[]". */
static bool next_item(struct definition_scanner *scanner, const char *brackets)
{
    bool first = !scanner->opened;
    scanner->opened = true;
    if (first && !take(scanner, brackets[0]))
        return fail(scanner, brackets[0] == '{' ? "an object" : "a list");
    if (take(scanner, brackets[1]))
        return false;
    return first || take(scanner, ',') || fail(scanner, "a comma; is the file cut off?");
}

static bool skip_string(struct definition_scanner *scanner)
{
    if (peek(scanner) != '"')
        return fail(scanner, "a string");
    scanner->at += json_string_end(scanner->at, (size_t)(scanner->end - scanner->at));
    return take(scanner, '"') || fail(scanner, "the end of a string; is the file cut off?");
}

static bool append_string(struct definition_scanner *scanner, struct buffer *out)
{
    peek(scanner);
    const char *start = scanner->at;
    if (!skip_string(scanner))
        return false;
    size_t length = (size_t)(scanner->at - start);
    if (!memchr(start, '\\', length) && utf8_is_valid(start, length)) {
        buffer_append(out, start + 1, length - 2);
    } else {
        SCOPED_JSON *string = json_parse(start, length, scanner->err);
        if (!string)
            return fail(scanner, "a string of valid UTF-8 and escapes");
        buffer_append(out, json_string_value(string), json_string_length(string));
    }
    scanner->failed = !buffer_check(out, scanner->err);
    return !scanner->failed;
}

static bool next_key(struct definition_scanner *scanner, struct buffer *key)
{
    buffer_truncate(key, 0);
    return next_item(scanner, "{}") && append_string(scanner, key) &&
           (take(scanner, ':') || fail(scanner, "a colon"));
}

/* Only finds the value's end. Whoever reads the value checks it. */
static bool skip_value(struct definition_scanner *scanner)
{
    for (size_t depth = 0;;) {
        char byte = peek(scanner);
        bool closes = byte == '}' || byte == ']';
        if (byte == '\0')
            return fail(scanner, "more JSON; is the file cut off?");
        if (depth == 0 && (closes || byte == ','))
            return true;
        if (byte != '"')
            scanner->at++;
        else if (!skip_string(scanner))
            return false;
        depth += byte == '{' || byte == '[';
        depth -= closes;
    }
}

/* The file, as it is copied without its two large values. */
struct remainder {
    struct buffer *text;
    const char *copied_to;
};

static bool scan_model(struct definition_scanner *file, struct definition *definition,
                       struct remainder *remainder)
{
    SCOPED_BUFFER key = {0};
    struct definition_scanner model = {.at = file->at, .end = file->end, .err = file->err};
    while (next_key(&model, &key)) {
        const char *start = model.at;
        if (!skip_value(&model))
            return false;
        bool is_vocabulary = strcmp(key.data, "vocab") == 0;
        if (!is_vocabulary && strcmp(key.data, "merges") != 0)
            continue;
        struct definition_scanner *value =
            is_vocabulary ? &definition->vocabulary : &definition->merges;
        value->at = start;
        value->end = model.at;
        buffer_append(remainder->text, remainder->copied_to,
                      (size_t)(start - remainder->copied_to));
        buffer_append_string(remainder->text, "null");
        remainder->copied_to = model.at;
    }
    file->at = model.at;
    return !model.failed;
}

bool definition_read(const char *text, size_t length, struct definition *definition,
                     struct error *err)
{
    struct definition_scanner empty = {.at = text, .end = text, .err = err};
    *definition = (struct definition){.vocabulary = empty, .merges = empty};
    struct definition_scanner file = {.at = text, .end = text + length, .err = err};
    file.at += utf8_mark_length(text, length);

    SCOPED_BUFFER key = {0};
    SCOPED_BUFFER settings = {0};
    struct remainder remainder = {&settings, text};
    while (next_key(&file, &key)) {
        bool is_model = strcmp(key.data, "model") == 0;
        if (is_model ? !scan_model(&file, definition, &remainder) : !skip_value(&file))
            return false;
    }
    buffer_append(&settings, remainder.copied_to, (size_t)(file.end - remainder.copied_to));
    if (file.failed || !buffer_check(&settings, err))
        return false;
    definition->settings = json_parse(settings.data, settings.length, err);
    return definition->settings != NULL;
}

void definition_release(struct definition *definition)
{
    json_decref(definition->settings);
}

bool definition_next_token(struct definition *definition, struct buffer *spelling, int32_t *id)
{
    struct definition_scanner *scanner = &definition->vocabulary;
    if (!next_key(scanner, spelling))
        return false;
    peek(scanner);
    const char *start = scanner->at;
    *id = 0;
    while (scanner->at < scanner->end && *scanner->at >= '0' && *scanner->at <= '9' &&
           *id < MAX_VOCABULARY)
        *id = *id * 10 + (*scanner->at++ - '0');
    return scanner->at > start || fail(scanner, "a token's id");
}

/* Older files write a merge as "left right". */
static bool read_spaced_merge(struct definition_scanner *scanner, struct buffer *pair,
                              size_t *left_length)
{
    if (!append_string(scanner, pair))
        return false;
    char *space = memchr(pair->data, ' ', pair->length);
    if (!space)
        return fail(scanner, "two tokens with a space between them");
    *left_length = (size_t)(space - pair->data);
    memmove(space, space + 1, pair->length - *left_length - 1);
    buffer_truncate(pair, pair->length - 1);
    return true;
}

bool definition_next_merge(struct definition *definition, struct buffer *pair, size_t *left_length)
{
    struct definition_scanner *scanner = &definition->merges;
    buffer_truncate(pair, 0);
    if (!next_item(scanner, "[]"))
        return false;
    if (!take(scanner, '['))
        return read_spaced_merge(scanner, pair, left_length);
    if (!append_string(scanner, pair))
        return false;
    *left_length = pair->length;
    return (take(scanner, ',') && append_string(scanner, pair) && take(scanner, ']')) ||
           fail(scanner, "a pair of tokens");
}

#include "config/key_line.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/ascii.h"
#include "config/spelling.h"

#define IF_A_KEY "; if it is a key, put it in quotes"

enum {
    SHORTEST_SURE_KEY = 12, /* A line this long that ends in = is a key: 64 bits in base64. */
    LONGEST_HEADING = 127,
    MOST_TITLE_ROWS = 8,
};

static const char blanks[] = " \t";

bool may_be_in_key_name(char letter)
{
    return isalnum((uint8_t)letter) || byte_is_one_of(letter, "._@-");
}

static char *trim(char *text)
{
    text += strspn(text, blanks);
    size_t length = strlen(text);
    while (length > 0 && strchr(blanks, text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

/* JSON leaves a comma after the closing quote. */
static char *unquote(char *text)
{
    text = trim(text);
    size_t length = strlen(text);
    length -= length > 0 && text[length - 1] == ',';
    if (length < 2 || !strchr("\"'", text[0]) || text[length - 1] != text[0])
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

static char *without_comment(char *line)
{
    for (char *mark = strchr(line, '#'); mark; mark = strchr(mark + 1, '#')) {
        if (mark == line || strchr(blanks, mark[-1])) {
            *mark = '\0';
            break;
        }
    }
    return trim(line);
}

/* Whether one = after these letters completes base64, in its plain or its URL alphabet. */
static bool is_base64_before_padding(const char *letters, size_t count)
{
    static const char ending_in_two_zero_bits[] = "AEIMQUYcgkosw048";
    for (size_t i = 0; i < count; i++) {
        if (!isalnum((uint8_t)letters[i]) && !byte_is_one_of(letters[i], "+/-_"))
            return false;
    }
    return count % 4 == 3 && byte_is_one_of(letters[count - 1], ending_in_two_zero_bits);
}

/* A line such as `batch=` must not become a key that anyone could guess. */
static bool is_name_without_key(const char *text)
{
    size_t count = 0;
    while (may_be_in_key_name(text[count]))
        count++;
    return strcmp(text + count, "=") == 0 && strlen(text) < SHORTEST_SURE_KEY &&
           !is_base64_before_padding(text, count);
}

/* A key alone may end in base64's padding, and in a closing quote. `name=""` is no such key. */
static bool is_key_alone(const char *name_end)
{
    if (strcmp(name_end, "=\"\"") == 0 || strcmp(name_end, "=''") == 0)
        return false;
    return name_end[strspn(name_end, "=\"'")] == '\0';
}

/* NULL unless the text begins with this word and goes on. */
static char *after_word(char *text, const char *word)
{
    size_t length = strlen(word);
    if (strncmp(text, word, length) != 0 || !byte_is_one_of(text[length], blanks))
        return NULL;
    return text + length + strspn(text + length, blanks);
}

/* `WEB_API_KEY=`, as in a file of variables that is yet to be filled in. */
static bool is_empty_variable(const char *text)
{
    return strcmp(text + strspn(text, VARIABLE_LETTERS), "=") == 0 && spelling_names_a_secret(text);
}

/* The assignment in `export WEB=key`, or NULL. In `export key`, the first word is a name. */
static char *shell_assignment(char *text)
{
    char *rest = after_word(text, "export");
    if (!rest)
        rest = after_word(text, "set");
    if (!rest)
        return NULL;
    const char *end = rest;
    while (may_be_in_key_name(*end))
        end++;
    bool has_value = end > rest && *end == '=' && !is_key_alone(end);
    return has_value || is_name_without_key(rest) || is_empty_variable(rest) ? rest : NULL;
}

static void take_secret(struct key_line *line, char *written)
{
    written = trim(written);
    const char *secret = unquote(written);
    bool is_quoted = secret != written;
    if (!is_variable_reference(secret)) {
        line->secret = secret;
        if (!is_quoted && byte_is_one_of(*secret, "\"'"))
            line->warning = "the quote is never closed, so it is part of the key";
    } else if (is_quoted) {
        line->secret = secret;
        line->warning = "variables are not expanded, so the key is the very text in the quotes";
    } else {
        line->warning =
            "skipping this line, since variables are not expanded; write the key itself";
    }
}

static char *cell_end(char *cell, char delimiter)
{
    cell += strspn(cell, blanks);
    char *closing = byte_is_one_of(*cell, "\"'") ? strchr(cell + 1, *cell) : NULL;
    return strchrnul(closing ? closing : cell, delimiter);
}

/* In "web: a,b", the comma belongs to the key. */
static bool is_row(const struct key_columns *columns, char *text)
{
    if (!columns->delimiter)
        return false;
    const char *end = cell_end(text, columns->delimiter);
    return *end && (columns->name_column > 0 || end < text + strcspn(text, ":="));
}

static bool split_row(const struct key_columns *columns, char *text, struct key_line *line,
                      struct error *err)
{
    bool has_key = false;
    for (size_t column = 0; text; column++) {
        char *cell = text;
        char *end = cell_end(cell, columns->delimiter);
        text = *end ? end + 1 : NULL;
        *end = '\0';
        if (column == columns->key_column) {
            has_key = true;
            take_secret(line, cell);
        } else if (column == columns->name_column) {
            const char *name = unquote(cell);
            line->name = *name ? name : NULL;
        }
    }
    return has_key || error_set(err, ERROR_INVALID, "the row ends before the column of keys");
}

static bool split(const struct key_columns *columns, char *text, struct key_line *line,
                  struct error *err)
{
    if (is_row(columns, text))
        return split_row(columns, text, line, err);
    if (is_name_without_key(text))
        return error_set(err, ERROR_INVALID,
                         "no key follows the name; if this line is itself a key, put it in quotes");
    if (could_be_heading(text))
        line->warning = "taking plain words for a key; if this line is a heading, put # before it";

    char *name_end = text + strcspn(text, ":= \t");
    if (is_key_alone(name_end) || is_variable_reference(text)) {
        take_secret(line, text);
        return true;
    }
    char *secret = name_end + strspn(name_end, blanks);
    secret += *secret == ':' || *secret == '=';
    *name_end = '\0';
    line->name = unquote(text);
    take_secret(line, secret);
    return true;
}

/* Whether any line is neither blank nor a comment. */
static bool has_content(const char *text)
{
    while (text) {
        text += strspn(text, " \t\n");
        if (*text != '#')
            return *text != '\0';
        text = strchr(text, '\n');
    }
    return false;
}

/* Copies the start of a line, trimmed, and moves `rest` to the next. */
static const char *peek(const char **rest, char copy[LONGEST_HEADING + 1])
{
    size_t length = strcspn(*rest, "\n");
    (void)snprintf(copy, LONGEST_HEADING + 1, "%.*s", (int)length, *rest);
    *rest += length + ((*rest)[length] == '\n');
    return trim(copy);
}

/* A spreadsheet may put any words above the names of its columns. */
static bool is_above_table(const char *text, const char *rest)
{
    char copy[LONGEST_HEADING + 1];
    for (int row = 0; row <= MOST_TITLE_ROWS; row++, text = peek(&rest, copy)) {
        struct key_columns columns;
        if (read_key_columns(text, false, &columns))
            return row > 0 && columns.delimiter;
        if (!is_writing(text))
            break;
    }
    return false;
}

static bool is_heading(const struct key_reader *reader, const char *text)
{
    const char *rest = reader->rest ? reader->rest : "";
    if (!reader->has_keys && !reader->columns.delimiter && is_above_table(text, rest))
        return true;
    char copy[LONGEST_HEADING + 1];
    return is_key_heading(text, peek(&rest, copy));
}

static bool read_entry(struct key_reader *reader, char *text, struct key_line *line,
                       struct error *err)
{
    char *item = after_word(text, "-");
    if (item)
        text = item;
    char *assignment = shell_assignment(text);
    if (assignment)
        text = assignment;
    if (is_empty_variable(text) || (assignment && is_name_without_key(text))) {
        line->warning = "skipping a variable without a value" IF_A_KEY;
        return true;
    }
    reader->has_keys = true;
    return split(&reader->columns, text, line, err);
}

bool key_reader_next(struct key_reader *reader, struct key_line *line, struct error *err)
{
    *line = (struct key_line){0};
    reader->line_number++;
    char *text = without_comment(strsep(&reader->rest, "\n"));
    if (!*text)
        return true;
    if (is_heading(reader, text)) {
        line->warning = "skipping a heading or a rule" IF_A_KEY;
        return true;
    }
    if (!read_key_columns(text, !reader->has_keys && has_content(reader->rest), &reader->columns))
        return read_entry(reader, text, line, err);
    line->warning = "skipping the names of columns" IF_A_KEY;
    return reader->columns.delimiter || reader->columns.name_column == 0 ||
           error_set(err, ERROR_INVALID, "the columns must be the name, then the key");
}

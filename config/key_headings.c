#include "config/key_headings.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

#include "base/ascii.h"

#define BLANKS " \t"
#define RULE_SIGNS "-=_*~+.:,;/|`<>[]{}"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define SMALL_LETTERS "abcdefghijklmnopqrstuvwxyz"

enum {
    SHORTEST_ORNAMENT = 3, /* As in "---staging---". */
};

static const char *const title_nouns[] = {"keys",        "api-keys", "api_keys", "apikeys",
                                          "credentials", "tokens",   NULL};
static const char *const key_columns[] = {"key", "api-key", "api_key", "apikey", "token", NULL};
static const char *const name_columns[] = {"name", "username", NULL};
static const char *const other_columns[] = {
    "api",     "app",   "client", "comment", "created",  "description", "expires",
    "id",      "label", "note",   "notes",   "password", "owner",       "secret",
    "service", "team",  "user",   "tenant",  "value",    NULL,
};

struct word {
    const char *start;
    size_t length;
};

/* Moves `word`, which begins with length 0, to the next one. False at the end. */
static bool next_word(struct word *word, const char *separators)
{
    word->start += word->length;
    word->start += strspn(word->start, separators);
    word->length = strcspn(word->start, separators);
    return word->length > 0;
}

static bool is_listed(struct word word, const char *const *list)
{
    for (; *list; list++) {
        if (strlen(*list) == word.length && strncasecmp(word.start, *list, word.length) == 0)
            return true;
    }
    return false;
}

/* "team", "Team", "TEAM", "team2" or "2024". */
static bool is_written_word(struct word word)
{
    size_t length = strspn(word.start, CAPITALS);
    if (length <= 1)
        length += strspn(word.start + length, SMALL_LETTERS);
    return length + strspn(word.start + length, "0123456789") == word.length;
}

bool is_writing(const char *text)
{
    for (struct word word = {text, 0}; next_word(&word, BLANKS RULE_SIGNS "()'");) {
        if (!is_written_word(word))
            return false;
    }
    return true;
}

static bool is_plain_words(const char *text)
{
    return text[strspn(text, CAPITALS SMALL_LETTERS BLANKS)] == '\0' && is_writing(text);
}

bool could_be_heading(const char *line)
{
    bool is_capitalized = isupper((uint8_t)line[0]) && islower((uint8_t)line[1]);
    return is_plain_words(line) || (is_capitalized && is_writing(line));
}

static bool is_rule(const char *line)
{
    return line[strspn(line, RULE_SIGNS BLANKS)] == '\0';
}

/* "[staging]", "== Staging ==", "---staging---", "// Staging" or "```text". */
static bool is_ornamented(const char *line)
{
    size_t signs = strspn(line, RULE_SIGNS);
    char last = line[strlen(line) - 1];
    bool is_section = line[0] == '[' && last == ']';
    bool is_set_off = signs > 0 && byte_is_one_of(line[signs], BLANKS) &&
                      (signs > 1 || line[0] == ';' || line[0] == last);
    bool is_framed = signs >= SHORTEST_ORNAMENT && (line[0] == last || line[0] == '`');
    return (is_section || is_set_off || is_framed) && is_writing(line);
}

/* "Keys", "API keys:", "**API keys**" or "Keys for staging", but not "keys sesame" or "web: keys",
 * which are a name and its key. */
static bool is_title(const char *line)
{
    const char *separator = strpbrk(line, ":=");
    if ((separator && !is_rule(separator)) || !is_writing(line))
        return false;
    size_t count = 0;
    bool has_noun = false;
    bool ends_in_noun = false;
    for (struct word word = {line, 0}; next_word(&word, BLANKS ":*,;."); count++) {
        ends_in_noun = is_listed(word, title_nouns);
        has_noun |= ends_in_noun;
    }
    bool is_one_piece = !strpbrk(line, BLANKS);
    if (is_one_piece)
        return ends_in_noun && count == 1;
    return ends_in_noun || (has_noun && count > 2);
}

/* A rule of any other length may just stand between two keys. */
static bool is_underlined(const char *line, const char *next_line)
{
    return isupper((uint8_t)line[0]) && is_plain_words(line) && is_rule(next_line) &&
           strlen(next_line) == strlen(line);
}

bool is_key_heading(const char *line, const char *next_line)
{
    return is_rule(line) || is_ornamented(line) || is_title(line) || is_underlined(line, next_line);
}

/* What the words of a line say of its columns. */
struct census {
    size_t count;
    struct word name; /* Of length 0 if there is none. */
    struct word key;
    bool ends_in_key;
    bool has_strangers;
};

static struct census take_census(const char *line)
{
    struct census census = {.name = {line, 0}, .key = {line, 0}};
    for (struct word word = {line, 0}; next_word(&word, BLANKS ",;|:=\""); census.count++) {
        census.ends_in_key = is_listed(word, key_columns);
        if (census.ends_in_key)
            census.key = word;
        else if (is_listed(word, name_columns))
            census.name = word;
        else if (!is_listed(word, other_columns))
            census.has_strangers = true;
    }
    return census;
}

static size_t column_of(const char *line, struct word word, char delimiter)
{
    size_t column = 0;
    for (; line < word.start; line++)
        column += *line == delimiter;
    return column;
}

static struct key_columns place_columns(const char *line, const struct census *census)
{
    const char *delimiter = strpbrk(line, ",;");
    if (!delimiter) {
        bool key_first = census->key.length > 0 && census->key.start == line && census->count > 1;
        return (struct key_columns){.name_column = key_first, .key_column = !key_first};
    }
    size_t name = column_of(line, census->name, *delimiter);
    size_t key = column_of(line, census->key, *delimiter);
    if (name == key && census->key.length > 0)
        name = key == 0;
    else if (census->key.length == 0)
        key = name + 1;
    return (struct key_columns){*delimiter, name, key};
}

bool read_key_columns(const char *line, bool above_all_keys, struct key_columns *columns)
{
    struct census census = take_census(line);
    bool has_name = census.name.length > 0;
    bool has_delimiter = strpbrk(line, ",;") != NULL;
    bool has_separator = strpbrk(line, ":=") != NULL;
    if (census.has_strangers && !(has_delimiter && has_name && census.key.length > 0))
        return false;

    /* "user secret" and "app: token" are weak keys, but keys. So is a whole line in quotes. */
    bool is_telling = has_name ? census.count > 1 : census.ends_in_key && !has_separator;
    bool could_be_key = census.count == 1 || has_separator;
    bool is_quoted = strchr(line, '"') && !strstr(line, "\",") && !strstr(line, "\";");
    if (!is_telling || is_quoted || (could_be_key && !above_all_keys))
        return false;
    *columns = place_columns(line, &census);
    return true;
}

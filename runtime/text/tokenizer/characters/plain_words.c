#include "runtime/text/tokenizer/characters/plain_words.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/arithmetic.h"

#define CONTRACTIONS "'s|'t|'re|'ve|'m|'ll|'d"
#define ANY_CONTRACTION "(?i:" CONTRACTIONS ")"
#define OPENER "[^\\r\\n\\p{L}\\p{N}]?"
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define SIGNS " ?[^\\s\\p{L}\\p{N}]+"
#define SPACES "\\s+(?!\\S)|\\s+"
#define LINES_AND_SPACES "\\s*[\\r\\n]+|" SPACES

/* The first alternative that matches is taken, so the opening alone decides about words. */
static const struct {
    const char *opening;
    const char *rest;
} known[] = {
    /* GPT-2 */
    {CONTRACTIONS "| ?\\p{L}+|", " ?\\p{N}+|" SIGNS "|" SPACES},
    /* Llama 3, and Qwen 2 */
    {ANY_CONTRACTION "|" OPENER "\\p{L}+|", "\\p{N}{1,3}|" SIGNS "[\\r\\n]*|" LINES_AND_SPACES},
    {ANY_CONTRACTION "|" OPENER "\\p{L}+|", "\\p{N}|" SIGNS "[\\r\\n]*|" LINES_AND_SPACES},
    /* Qwen 3.5 */
    {ANY_CONTRACTION "|" OPENER "[\\p{L}\\p{M}]+|",
     "\\p{N}| ?[^\\s\\p{L}\\p{M}\\p{N}]+[\\r\\n]*|" LINES_AND_SPACES},
    /* gpt-oss */
    {OPENER UPPER "*" LOWER "+" ANY_CONTRACTION "?|", OPENER UPPER
     "+" LOWER "*" ANY_CONTRACTION "?|\\p{N}{1,3}|" SIGNS "[\\r\\n/]*|" LINES_AND_SPACES},
    /* Mistral */
    {OPENER UPPER "*" LOWER "+|",
     OPENER UPPER "+" LOWER "*|\\p{N}|" SIGNS "[\\r\\n/]*|" LINES_AND_SPACES},
};

enum plain_cuts regex_plain_cuts(const char *source, size_t length)
{
    enum plain_cuts cuts = PLAIN_NOTHING;
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        size_t at = strlen(known[i].opening);
        if (length < at || memcmp(source, known[i].opening, at) != 0)
            continue;
        if (length - at == strlen(known[i].rest) &&
            memcmp(source + at, known[i].rest, length - at) == 0)
            return PLAIN_WORDS_AND_CODE;
        cuts = PLAIN_WORDS;
    }
    return cuts;
}

static bool is_upper(char byte)
{
    return byte >= 'A' && byte <= 'Z';
}

static bool is_letter(char byte)
{
    return is_upper(byte) || (byte >= 'a' && byte <= 'z');
}

static bool is_visible(char byte)
{
    return byte > ' ' && byte <= '~';
}

static bool is_sign(char byte)
{
    return is_visible(byte) && !is_letter(byte) && (byte < '0' || byte > '9');
}

/* ` ?[A-Z]?[a-z]+`, before the end or before ASCII other than a letter or an apostrophe. */
static size_t word_length(const char *text, size_t length)
{
    size_t at = 0;
    if (at < length && text[at] == ' ')
        at++;
    if (at < length && is_upper(text[at]))
        at++;
    size_t lower_start = at;
    while (at < length && text[at] >= 'a' && text[at] <= 'z')
        at++;
    bool may_go_on =
        at < length && ((uint8_t)text[at] >= 0x80 || is_upper(text[at]) || text[at] == '\'');
    return at == lower_start || may_go_on ? 0 : at;
}

/* Two spaces or more before visible ASCII, which takes the last one. */
static size_t indentation_length(const char *text, size_t length)
{
    size_t at = 0;
    while (at < length && text[at] == ' ')
        at++;
    return at > 1 && at < length && is_visible(text[at]) ? at - 1 : 0;
}

/* ASCII punctuation, perhaps after a space, and before a space, a digit or a letter. An apostrophe
 * may open a contraction, and any one sign a word. */
static size_t signs_length(const char *text, size_t length)
{
    size_t start = length > 0 && text[0] == ' ';
    size_t at = start;
    while (at < length && is_sign(text[at]))
        at++;
    if (at == start || at == length || text[0] == '\'' || (at == 1 && is_letter(text[at])))
        return 0;
    return text[at] == ' ' || is_visible(text[at]) ? at : 0;
}

size_t plain_word_length(enum plain_cuts cuts, const char *text, size_t length)
{
    size_t found = cuts == PLAIN_NOTHING ? 0 : word_length(text, length);
    if (found > 0 || cuts != PLAIN_WORDS_AND_CODE)
        return found;
    found = indentation_length(text, length);
    return found > 0 ? found : signs_length(text, length);
}

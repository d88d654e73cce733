#include "runtime/text/tokenizer/characters/plain_words.h"

#include <stdint.h>
#include <string.h>

#include "base/arithmetic.h"

#define CONTRACTIONS "'s|'t|'re|'ve|'m|'ll|'d"
#define OPENER "[^\\r\\n\\p{L}\\p{N}]?"
#define CASED_WORD OPENER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]*[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]+"

/* The first alternative that matches is taken, so whatever follows these does not matter. */
static const char *const openings[] = {
    CONTRACTIONS "| ?\\p{L}+|",                         /* GPT-2 */
    "(?i:" CONTRACTIONS ")|" OPENER "\\p{L}+|",         /* Llama 3, Qwen 2 */
    "(?i:" CONTRACTIONS ")|" OPENER "[\\p{L}\\p{M}]+|", /* Qwen 3.5 */
    CASED_WORD "(?i:" CONTRACTIONS ")?|",               /* gpt-oss */
    CASED_WORD "|",                                     /* Mistral */
};

bool regex_takes_plain_words(const char *source, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(openings); i++) {
        if (length >= strlen(openings[i]) && memcmp(source, openings[i], strlen(openings[i])) == 0)
            return true;
    }
    return false;
}

static bool is_upper(char byte)
{
    return byte >= 'A' && byte <= 'Z';
}

size_t plain_word_length(const char *text, size_t length)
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

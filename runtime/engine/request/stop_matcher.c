/* Knuth, Morris and Pratt's search, for each string. */
#include "runtime/engine/request/stop_matcher.h"

#include "base/arithmetic.h"

/* `fallback` is the longest proper prefix that is also a suffix of the string up to this byte. */
struct pattern_byte {
    char byte;
    uint16_t fallback;
};

struct pattern {
    struct pattern_byte *bytes;
    uint16_t length;
};

struct stop_matcher {
    size_t count;
    struct pattern patterns[];
};

/* `matched` is less than the pattern's length. */
static uint16_t advance(const struct pattern *pattern, uint16_t matched, char byte)
{
    while (matched > 0 && pattern->bytes[matched].byte != byte)
        matched = pattern->bytes[matched - 1].fallback;
    return pattern->bytes[matched].byte == byte ? matched + 1 : 0;
}

static bool compile(struct pattern *pattern, const struct stop_string *string)
{
    pattern->length = (uint16_t)string->length;
    pattern->bytes = calloc(string->length, sizeof *pattern->bytes);
    if (!pattern->bytes)
        return false;
    pattern->bytes[0].byte = string->text[0];
    for (size_t at = 1; at < string->length; at++) {
        pattern->bytes[at].byte = string->text[at];
        pattern->bytes[at].fallback =
            advance(pattern, pattern->bytes[at - 1].fallback, string->text[at]);
    }
    return true;
}

struct stop_matcher *stop_matcher_new(const struct stop_string *strings, size_t count)
{
    SCOPED(stop_matcher) *matcher = calloc(1, sizeof *matcher + count * sizeof(struct pattern));
    if (!matcher)
        return NULL;
    matcher->count = count;
    for (size_t i = 0; i < count; i++) {
        if (!compile(&matcher->patterns[i], &strings[i]))
            return NULL;
    }
    return MOVE(matcher);
}

void stop_matcher_free(struct stop_matcher *matcher)
{
    if (!matcher)
        return;
    for (size_t i = 0; i < matcher->count; i++)
        free(matcher->patterns[i].bytes);
    free(matcher);
}

size_t stop_matcher_bytes(const struct stop_string *strings, size_t count)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += sizeof(struct pattern) + strings[i].length * sizeof(struct pattern_byte);
    return bytes;
}

/* Finds the longest string that ends with this byte. */
static struct stop_match feed_byte(const struct stop_matcher *matcher, uint16_t *progress,
                                   char byte)
{
    struct stop_match longest = {0};
    for (size_t i = 0; i < matcher->count; i++) {
        const struct pattern *pattern = &matcher->patterns[i];
        progress[i] = advance(pattern, progress[i], byte);
        if (progress[i] == pattern->length) {
            if (pattern->length > longest.length)
                longest = (struct stop_match){true, (uint32_t)i, .length = pattern->length};
            progress[i] = pattern->bytes[pattern->length - 1].fallback;
        }
    }
    return longest;
}

struct stop_match stop_matcher_feed(const struct stop_matcher *matcher, uint16_t *progress,
                                    const char *piece, size_t length, bool armed)
{
    for (size_t at = 0; at < length; at++) {
        struct stop_match match = feed_byte(matcher, progress, piece[at]);
        match.end = at + 1;
        if (match.found && armed)
            return match;
    }
    struct stop_match match = {.end = length};
    for (size_t i = 0; i < matcher->count; i++)
        match.length = MAX(match.length, progress[i]);
    return match;
}

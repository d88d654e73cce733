#include "runtime/text/tokenizer/stages/added_tokens.h"

#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/utf8.h"
#include "runtime/text/tokenizer/characters/unicode.h"

bool added_tokens_add(struct added_tokens *added, struct added_token token, struct error *err)
{
    bool is_empty = token.spelling.length == 0;
    if (is_empty || !ARRAY_RESERVE(added->tokens, added->capacity, added->count + 1)) {
        buffer_release(&token.spelling);
        return is_empty || error_out_of_memory(err);
    }
    added->first_bytes[(uint8_t)token.spelling.data[0]] = true;
    added->tokens[added->count++] = token;
    return true;
}

/* By spelling. Of two that are spelt alike the lower id comes last, where longest_token ends. */
static int compare_tokens(const void *left, const void *right)
{
    const struct added_token *a = left;
    const struct added_token *b = right;
    size_t a_length = a->spelling.length;
    size_t b_length = b->spelling.length;
    int order = memcmp(a->spelling.data, b->spelling.data, MIN(a_length, b_length));
    if (order != 0)
        return order;
    if (a_length != b_length)
        return a_length < b_length ? -1 : 1;
    return b->id - a->id;
}

void added_tokens_sort(struct added_tokens *added)
{
    if (added->count > 0)
        qsort(added->tokens, added->count, sizeof *added->tokens, compare_tokens);
}

void added_tokens_release(struct added_tokens *added)
{
    for (size_t i = 0; i < added->count; i++)
        buffer_release(&added->tokens[i].spelling);
    free(added->tokens);
}

/* Among tokens that agree before `offset`, the first whose byte there is at least `byte`. */
static size_t first_with_byte(const struct added_token *tokens, size_t low, size_t high,
                              size_t offset, unsigned byte)
{
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((uint8_t)tokens[middle].spelling.data[offset] < byte)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Whether a client wrote any of the token that would match at the search's place. */
static bool is_from_client(struct added_token_search *search, const struct added_token *token)
{
    const struct text_range *ranges = search->text.options.client_ranges;
    size_t count = search->text.options.client_range_count;
    while (search->range_index < count && ranges[search->range_index].end <= search->at)
        search->range_index++;
    size_t start = search->at + token->prepended_length;
    size_t end = search->at + token->spelling.length;
    for (size_t i = search->range_index; i < count && ranges[i].start < end; i++)
        if (ranges[i].end > MAX(ranges[i].start, start))
            return true;
    return false;
}

static bool is_guarded(const struct added_token *token, const struct encode_options *options)
{
    for (size_t i = 0; i < options->guarded_count; i++)
        if (options->guarded_ids[i] == token->id)
            return true;
    return token->control;
}

static const struct added_token *longest_token(struct added_token_search *search)
{
    const char *text = search->text.bytes + search->at;
    const struct added_token *tokens = search->added->tokens;
    const struct added_token *longest = NULL;
    size_t low = 0;
    size_t high = search->added->count;
    for (size_t offset = 0; low < high && offset < search->text.length - search->at; offset++) {
        unsigned byte = (uint8_t)text[offset];
        low = first_with_byte(tokens, low, high, offset, byte);
        high = first_with_byte(tokens, low, high, offset, byte + 1);
        for (; low < high && tokens[low].spelling.length == offset + 1; low++)
            if (!is_from_client(search, &tokens[low]) ||
                !is_guarded(&tokens[low], &search->text.options))
                longest = &tokens[low];
    }
    return longest;
}

static struct utf8_character character_at(struct marked_text text, size_t at)
{
    return utf8_decode(text.bytes + at, text.length - at);
}

static struct utf8_character character_before(struct marked_text text, size_t at)
{
    do
        at--;
    while (((uint8_t)text.bytes[at] & 0xC0) == 0x80);
    return character_at(text, at);
}

static bool touches_word(struct marked_text text, struct text_range match)
{
    return (match.start > 0 && unicode_is_word(character_before(text, match.start).code_point)) ||
           (match.end < text.length && unicode_is_word(character_at(text, match.end).code_point));
}

static struct text_range take_spaces(const struct added_token_search *search,
                                     const struct added_token *token, struct text_range match)
{
    while (token->strips_left && match.start > search->consumed) {
        struct utf8_character character = character_before(search->text, match.start);
        if (!unicode_is_space(character.code_point))
            break;
        match.start -= character.length;
    }
    if (token->strips_right)
        match.end = MAX(match.end, search->consumed);
    while (token->strips_right && match.end < search->text.length) {
        struct utf8_character character = character_at(search->text, match.end);
        if (!unicode_is_space(character.code_point))
            break;
        match.end += character.length;
    }
    return match;
}

bool added_tokens_next(struct added_token_search *search, struct text_segment *segment)
{
    if (search->done)
        return false;
    while (search->at < search->text.length) {
        bool may_match = search->added->first_bytes[(uint8_t)search->text.bytes[search->at]];
        const struct added_token *token = may_match ? longest_token(search) : NULL;
        if (!token) {
            search->at++;
            continue;
        }
        struct text_range match = {search->at, search->at + token->spelling.length};
        search->at = match.end;
        if (token->single_word && touches_word(search->text, match))
            continue;
        match = take_spaces(search, token, match);
        segment->text = (struct text_range){search->consumed, MAX(search->consumed, match.start)};
        segment->token = token->id;
        search->consumed = match.end;
        return true;
    }
    *segment = (struct text_segment){{search->consumed, search->text.length}, NO_TOKEN};
    search->done = true;
    return true;
}

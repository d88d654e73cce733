#include "runtime/text/tokenizer/characters/pattern.h"

#include <pthread.h>
#include <string.h>

#include "base/allowance.h"
#include "base/arithmetic.h"
#include "base/utf8.h"
#include "runtime/text/tokenizer/characters/unicode.h"

enum {
    MAX_BACKTRACK_ENTRIES = 1 << 22, /* A repetition keeps an entry for each character. */
    BYTES_PER_BACKTRACK_ENTRY = 32,
    SHORT_TEXT_BYTES = 64 << 10,  /* Too short to need many entries. */
    FIRST_THREE_BYTE_LEAD = 0xE0, /* No shorter character has a stand-in. */
};

static void start_oniguruma(void)
{
    OnigEncoding encoding = ONIG_ENCODING_UTF8;
    onig_initialize(&encoding, 1);
    onig_set_match_stack_limit_size(MAX_BACKTRACK_ENTRIES);
}

bool pattern_set_regex(struct pattern *pattern, const char *source, size_t length,
                       struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_oniguruma);

    pattern->kind = PATTERN_REGEX;
    pattern->plain_cuts = regex_plain_cuts(source, length);
    const OnigUChar *bytes = (const OnigUChar *)source;
    OnigErrorInfo details;
    int status = onig_new(&pattern->regex, bytes, bytes + length, ONIG_OPTION_NONE,
                          ONIG_ENCODING_UTF8, ONIG_SYNTAX_ONIGURUMA, &details);
    if (status == ONIG_NORMAL)
        return true;
    OnigUChar message[ONIG_MAX_ERROR_MESSAGE_LEN];
    onig_error_code_to_str(message, status, &details);
    return error_set(err, ERROR_INVALID, "a pattern is not valid: %s", (const char *)message);
}

bool pattern_set_string(struct pattern *pattern, const json_t *string, struct error *err)
{
    if (json_string_length(string) == 0)
        return error_set(err, ERROR_INVALID, "a pattern is missing or empty");
    pattern->kind = PATTERN_STRING;
    buffer_append(&pattern->string, json_string_value(string), json_string_length(string));
    return buffer_check(&pattern->string, err);
}

bool pattern_read(struct pattern *pattern, const json_t *json, struct error *err)
{
    const json_t *regex = json_member(json, "Regex");
    if (json_is_string(regex))
        return pattern_set_regex(pattern, json_string_value(regex), json_string_length(regex), err);
    return pattern_set_string(pattern, json_member(json, "String"), err);
}

void pattern_release(struct pattern *pattern)
{
    buffer_release(&pattern->string);
    onig_free(pattern->regex);
}

/* Has the search read a copy, if the text holds characters that Oniguruma may not know. */
static void substitute_stand_ins(struct pattern_search *search)
{
    struct buffer *copy = &search->with_stand_ins;
    for (size_t at = 0; at < search->length; at++) {
        if ((uint8_t)search->text[at] < FIRST_THREE_BYTE_LEAD)
            continue;
        uint32_t character = utf8_decode(search->text + at, search->length - at).code_point;
        uint32_t stand_in = unicode_stand_in(character);
        if (stand_in == character)
            continue;
        if (!copy->data)
            buffer_append(copy, search->text, search->length);
        search->failed = !buffer_check(copy, search->err);
        if (search->failed)
            return;
        char bytes[4];
        memcpy(copy->data + at, bytes, utf8_encode(stand_in, bytes));
    }
    if (copy->data)
        search->text = copy->data;
}

struct pattern_search pattern_search_start(const struct pattern *pattern, const char *text,
                                           size_t length, struct error *err)
{
    struct pattern_search search = {.pattern = pattern, .text = text, .length = length, .err = err};
    if (pattern->kind == PATTERN_REGEX)
        substitute_stand_ins(&search);
    return search;
}

void pattern_search_release(struct pattern_search *search)
{
    buffer_release(&search->with_stand_ins);
    if (search->limits)
        onig_free_match_param(search->limits);
    onig_region_free(&search->region, false);
}

static bool find_string(const struct pattern_search *search, struct text_range *match)
{
    const struct buffer *string = &search->pattern->string;
    const char *found = memmem(search->text + search->at, search->length - search->at, string->data,
                               string->length);
    if (!found)
        return false;
    match->start = (size_t)(found - search->text);
    match->end = match->start + string->length;
    return true;
}

static bool find_digit(const struct pattern_search *search, struct text_range *match)
{
    for (size_t at = search->at; at < search->length;) {
        uint8_t byte = (uint8_t)search->text[at];
        if (byte < '0' || (byte > '9' && byte < 0x80)) {
            at++;
            continue;
        }
        struct utf8_character character = utf8_decode(search->text + at, search->length - at);
        *match = (struct text_range){at, at + character.length};
        if (unicode_is_number(character.code_point))
            return true;
        at = match->end;
    }
    return false;
}

/* Like onig_search, but it backtracks within the thread's allowance. */
static int search_within_allowance(struct pattern_search *search, const OnigUChar *text,
                                   const OnigUChar *end)
{
    if (!search->limits) {
        search->limits = onig_new_match_param();
        if (!search->limits)
            return ONIGERR_MEMORY;
    }
    /* To Oniguruma, 0 is no limit. */
    size_t entries = MAX(allowance_memory_left() / BYTES_PER_BACKTRACK_ENTRY, SHORT_TEXT_BYTES);
    onig_set_match_stack_limit_size_of_match_param(search->limits,
                                                   (unsigned)MIN(entries, MAX_BACKTRACK_ENTRIES));
    return onig_search_with_param(search->pattern->regex, text, end, text + search->at, end,
                                  &search->region, ONIG_OPTION_NONE, search->limits);
}

static bool find_regex(struct pattern_search *search, struct text_range *match)
{
    const OnigUChar *text = (const OnigUChar *)search->text;
    const OnigUChar *end = text + search->length;
    int status = search->length > SHORT_TEXT_BYTES
                     ? search_within_allowance(search, text, end)
                     : onig_search(search->pattern->regex, text, end, text + search->at, end,
                                   &search->region, ONIG_OPTION_NONE);
    if (status >= 0) {
        *match = (struct text_range){(size_t)search->region.beg[0], (size_t)search->region.end[0]};
        return true;
    }
    if (status == ONIG_MISMATCH)
        return false;
    search->failed = true;
    if (status == ONIGERR_MEMORY)
        return error_out_of_memory(search->err);
    if (status == ONIGERR_MATCH_STACK_LIMIT_OVER)
        return error_set(search->err, ERROR_INVALID, "the text has a word too long to tokenize");
    return error_set(search->err, ERROR_INVALID,
                     "the tokenizer's pattern gives up on the text (Oniguruma's error %d)", status);
}

static bool find_plain_word(const struct pattern_search *search, struct text_range *match)
{
    size_t length = plain_word_length(search->pattern->plain_cuts, search->text + search->at,
                                      search->length - search->at);
    *match = (struct text_range){search->at, search->at + length};
    return length > 0;
}

static bool find_match(struct pattern_search *search, struct text_range *match)
{
    if (search->pattern->kind == PATTERN_STRING)
        return find_string(search, match);
    if (search->pattern->kind == PATTERN_DIGIT)
        return find_digit(search, match);
    return find_plain_word(search, match) || find_regex(search, match);
}

bool pattern_search_next(struct pattern_search *search, struct text_range *match)
{
    while (!search->failed && (search->at < search->length || !search->after_match)) {
        search->failed = !allowance_check(search->err);
        if (search->failed || !find_match(search, match))
            return false;
        if (match->end > search->at || !search->after_match) {
            search->at = match->end;
            search->after_match = true;
            return true;
        }
        /* An empty match does not count where the last one ended. */
        search->at += utf8_decode(search->text + search->at, search->length - search->at).length;
        search->after_match = false;
    }
    return false;
}

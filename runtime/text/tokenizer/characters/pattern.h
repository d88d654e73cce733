/* What tokenizer.json calls a pattern: a string or a regular expression, to be found in a text. */
#pragma once

#include <oniguruma.h>

#include "base/buffer.h"
#include "base/json.h"
#include "runtime/text/tokenizer/characters/plain_words.h"
#include "runtime/text/tokenizer/tokens/tokens.h"

enum pattern_kind {
    PATTERN_STRING,
    PATTERN_REGEX,
    PATTERN_DIGIT, /* Any one character that is a number. */
};

struct pattern {
    enum pattern_kind kind;
    struct buffer string;
    OnigRegex regex;
    enum plain_cuts plain_cuts;
};

/* `json` is {"String": ...} or {"Regex": ...}. */
bool pattern_read(struct pattern *pattern, const json_t *json, struct error *err);
bool pattern_set_string(struct pattern *pattern, const json_t *string, struct error *err);
bool pattern_set_regex(struct pattern *pattern, const char *source, size_t length,
                       struct error *err);
void pattern_release(struct pattern *pattern);

struct pattern_search {
    const struct pattern *pattern;
    const char *text;
    size_t length;
    size_t at;
    bool after_match;
    struct buffer with_stand_ins;
    OnigRegion region;
    OnigMatchParam *limits; /* Only for a long text. */
    struct error *err;
    bool failed;
};

/* Borrows the pattern and the text, which must be valid UTF-8. */
struct pattern_search pattern_search_start(const struct pattern *pattern, const char *text,
                                           size_t length, struct error *err);
/* Returns false after the last match, and on an error, which sets `failed`. */
bool pattern_search_next(struct pattern_search *search, struct text_range *match);
void pattern_search_release(struct pattern_search *search);
#define SCOPED_SEARCH __attribute__((cleanup(pattern_search_release))) struct pattern_search

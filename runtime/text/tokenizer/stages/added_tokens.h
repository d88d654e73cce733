/* Added tokens, which are found in a text by their spelling before the rest is cut into words. */
#pragma once

#include "base/buffer.h"
#include "runtime/text/tokenizer/tokens/tokens.h"

struct added_token {
    struct buffer spelling;
    size_t prepended_length; /* Of the space that a normalizer put first. A client may write it. */
    int32_t id;
    bool control;
    bool single_word;  /* Matches only where no letter or digit touches it. */
    bool strips_left;  /* Takes the white space before it along. */
    bool strips_right; /* And that after it. */
};

/* Starts as {0}. */
struct added_tokens {
    struct added_token *tokens;
    size_t count;
    size_t capacity;
    bool first_bytes[256];
};

/* Owns the spelling, even if it fails. Call added_tokens_sort after the last one. */
bool added_tokens_add(struct added_tokens *added, struct added_token token, struct error *err);
void added_tokens_sort(struct added_tokens *added);
void added_tokens_release(struct added_tokens *added);

/* A text, with what a client wrote of it and may not write. */
struct marked_text {
    const char *bytes;
    size_t length;
    struct encode_options options;
};

/* Starts with `added` and `text` set, and the rest zero. */
struct added_token_search {
    const struct added_tokens *added;
    struct marked_text text;
    size_t at;
    size_t consumed; /* Past `at`, where a token stripped the space after it. */
    size_t range_index;
    bool done;
};

/* Ordinary text, which may be empty, and the token after it: NO_TOKEN at the end. */
struct text_segment {
    struct text_range text;
    int32_t token;
};

/* Takes the leftmost token, and of those the longest. Returns false after the last segment. */
bool added_tokens_next(struct added_token_search *search, struct text_segment *segment);

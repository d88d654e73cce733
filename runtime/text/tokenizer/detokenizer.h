/* Token ids to text, a token at a time. What it appends is always whole UTF-8 characters, with
 * U+FFFD for bytes that form none. The pieces join to the same text however they are read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "runtime/text/tokenizer/tokenizer.h"

/* A plain value, which may be copied and needs no release. Its fields are private. */
struct detokenizer {
    const struct tokenizer *tokenizer; /* Borrowed. */
    bool skip_control_tokens;
    bool at_start; /* Some tokenizers drop the space that opens a text. */
    uint8_t pending_length;
    char pending[4]; /* The beginning of a character. */
};

/* Starts the text that follows `prompt`, which may be empty. */
struct detokenizer detokenizer_start(const struct tokenizer *tokenizer, const int32_t *prompt,
                                     size_t prompt_count, bool skip_control_tokens);
/* Appends the characters that `token` completes: perhaps none. An unknown id adds nothing. */
void detokenizer_push(struct detokenizer *detokenizer, int32_t token, struct buffer *text);
/* The same, but does not skip a control token: for markers that a reply's parser must see. */
void detokenizer_push_shown(struct detokenizer *detokenizer, int32_t token, struct buffer *text);
/* Appends U+FFFD if the last token ended inside a character. */
void detokenizer_finish(struct detokenizer *detokenizer, struct buffer *text);

/* Start, push and finish for a whole text, within the thread's allowance. */
bool detokenize(const struct tokenizer *tokenizer, const int32_t *tokens, size_t count,
                bool skip_control_tokens, struct buffer *text, struct error *err);

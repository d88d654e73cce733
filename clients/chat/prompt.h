/* Reads lines from the terminal, with libedit's editing and history. */
#pragma once

#include "base/buffer.h"
#include "base/scoped.h"

enum prompt_result {
    PROMPT_LINE,
    PROMPT_INTERRUPTED,
    PROMPT_END,
};

struct prompt;

struct prompt *prompt_new(struct error *err);
void prompt_free(struct prompt *prompt); /* Accepts NULL. */
DEFINE_SCOPED(prompt)

/* Appends one message, without its last line feed. A line that ends in a backslash goes on. */
enum prompt_result prompt_read(struct prompt *prompt, struct buffer *message);

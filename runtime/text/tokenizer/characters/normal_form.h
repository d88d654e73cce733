/* Unicode's normal forms, in linear time. utf8proc supplies the tables; its own utf8proc_map sorts
 * marks in quadratic time and loses U+11A7. */
#pragma once

#include "base/buffer.h"
#include "runtime/text/tokenizer/tokens/tokens.h"

struct normal_form {
    bool compose;
    bool compatibility;
};

/* Moves `run`, which starts as {0}, to the next stretch that a form may change, and that can be
 * normalized apart from the rest. Returns false when there is none. */
bool normal_form_next_run(const char *text, size_t length, struct text_range *run);
/* Appends the normal form of one such run. */
bool normal_form_apply(struct normal_form form, const char *run, size_t length, struct buffer *out,
                       struct error *err);

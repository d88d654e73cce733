/* Values as text: Python's str, repr, string formatting and json.dumps. */
#pragma once

#include <stdbool.h>

#include "runtime/text/template/jinja/values/value.h"

struct text value_print(struct workspace *space, struct value value);
void value_append_repr(struct workspace *space, struct text *out, struct value value);
/* A backslash, the letter, and `number` in that many hexadecimal digits, in place of `source`. */
void text_append_escape(struct workspace *space, struct text *out, char letter, int digits,
                        uint32_t number, struct text source);

/* pattern % arguments */
struct text format_with_percent(struct workspace *space, struct text pattern,
                                struct value arguments);
/* pattern.format(*positional, **keywords) */
struct text format_with_braces(struct workspace *space, struct text pattern, struct list positional,
                               const struct dict *keywords);

struct json_style {
    bool ensure_ascii;
    bool sort_keys;
    bool is_indented;
    struct text indent;
    struct text item_separator;
    struct text key_separator;
};

struct text value_to_json(struct workspace *space, struct value value,
                          const struct json_style *style);

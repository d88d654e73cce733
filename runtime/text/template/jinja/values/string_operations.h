/* Python's string operations, which filters and methods share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "runtime/text/template/jinja/values/value.h"

enum text_ends {
    TEXT_START = 1,
    TEXT_END = 2,
    TEXT_BOTH_ENDS = TEXT_START | TEXT_END,
};

enum text_case {
    CASE_LOWER,
    CASE_UPPER,
    CASE_CAPITALIZED,
    CASE_TITLE,       /* Python's: a word is a run of letters. */
    CASE_JINJA_TITLE, /* The filter's: a word follows a space, a hyphen or an opening bracket. */
};

enum {
    TEXT_NO_LIMIT = -1 /* As is any negative limit. */
};

bool character_is_space(uint32_t code_point);

size_t text_find_nearest(struct workspace *space, struct text text, struct text wanted,
                         enum text_ends end);

/* `characters` is a string, or none for white space. */
struct text text_strip(struct workspace *space, struct text text, enum text_ends ends,
                       struct value characters);
/* `separator` is a string, or none for runs of white space. Cuts at most `limit` times, starting
 * from one end. */
struct list text_split(struct workspace *space, struct text text, struct value separator,
                       int64_t limit, enum text_ends from);
struct list text_split_lines(struct workspace *space, struct text text, bool keep_ends);
struct text text_replace(struct workspace *space, struct text text, struct text old,
                         struct text replacement, int64_t limit);
struct text text_join(struct workspace *space, struct list strings, struct text separator);
struct text text_change_case(struct workspace *space, struct text text, enum text_case wanted);
struct text text_escape_html(struct workspace *space, struct text text);

/* Takes a key file apart. A line is "name: key", "name=key", "name key" or the key alone, perhaps
 * as a shell script, a list or a table would have it. Comments begin with #. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "config/key_headings.h"

/* Starts with `rest` alone set, to text that is then cut up in place. */
struct key_reader {
    char *rest; /* NULL after the last line. */
    size_t line_number;
    bool has_keys;
    struct key_columns columns;
};

struct key_line {
    const char *name;    /* Or NULL. */
    const char *secret;  /* NULL if the line holds no key. */
    const char *warning; /* Static, or NULL. */
};

/* Passes one line, even if it fails. Errors never quote it. */
bool key_reader_next(struct key_reader *reader, struct key_line *line, struct error *err);
bool may_be_in_key_name(char letter);

/* Tells the lines that people put above and between their keys from the keys themselves. A key may
 * be any short word, so only what is unmistakable counts. Lines come trimmed, without comments. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A rule, a [section], a title such as "API keys", or words that `next_line` underlines. */
bool is_key_heading(const char *line, const char *next_line);

struct key_columns {
    char delimiter; /* A comma or a semicolon, or else 0. */
    size_t name_column;
    size_t key_column;
};

/* Whether the line names columns, as "name,key" does. A lone "key" and "name: key" could be keys,
 * and count only if they are `above_all_keys`. Sets `columns` if so. */
bool read_key_columns(const char *line, bool above_all_keys, struct key_columns *columns);

/* Words and numbers as people write them, and signs. A random key seldom is. */
bool is_writing(const char *text);
/* Such as "Staging" or "Updated 2025-01-31", which cannot be told from a weak key. */
bool could_be_heading(const char *line);

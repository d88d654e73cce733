/* The values of JSON Schema's `format` that we know. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/json.h"

struct string_format {
    const char *name;
    const char *pattern;    /* For the whole string. NULL if the format asks nothing of it. */
    uint32_t max_length;    /* 0 for no limit. */
    bool names_its_pattern; /* It only labels the `pattern` beside it, and means nothing alone. */
};

const struct string_format *string_format_find(const json_t *name); /* NULL if unknown. */

/* The values of JSON Schema's `format` that we enforce. Any other is an annotation. */
#pragma once

#include <stdint.h>

#include "base/json.h"

struct string_format {
    const char *name;
    const char *pattern; /* For the whole string. */
    uint32_t max_length; /* 0 for no limit. */
};

const struct string_format *string_format_find(const json_t *name); /* NULL if unknown. */

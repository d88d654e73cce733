/* Everything that is wrong with the settings, so that one run shows it all. */
#pragma once

#include <stddef.h>

#include "base/error.h"

enum {
    MAX_LISTED_PROBLEMS = 40,
};

/* Starts as {0}, and owns no memory. */
struct problems {
    size_t count; /* Also of those beyond the list. */
    struct error listed[MAX_LISTED_PROBLEMS];
};

void problems_add(struct problems *problems, const struct error *err);
void problems_write(struct problems *problems, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void problems_log(const struct problems *problems);

/* Compares names as people type them: in any case, with dashes or underscores. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool spelling_equal(const char *a, const char *b);
/* The fewest insertions, deletions, changes and swaps between two names. Large for long text. */
size_t spelling_distance(const char *a, const char *b);

/* Starts with `typed` alone. */
struct suggestion {
    const char *typed;
    const char *nearest; /* NULL while no candidate is close. */
    size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);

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

#define VARIABLE_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Of a variable's name, such as WEB_API_KEY. */
bool spelling_names_a_secret(const char *text);
/* Whether the whole text is a blank that a shell or a deployment tool should have filled in:
 * ${NAME}, $(NAME), {{NAME}}, or a $NAME or %NAME% that is in capitals and speaks of a key. */
bool is_variable_reference(const char *text);

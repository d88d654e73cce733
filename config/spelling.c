#include "config/spelling.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

#include "base/arithmetic.h"

enum {
    LONGEST_NAME = 64,
    SHORTEST_ABBREVIATION = 6,
    ABBREVIATION_DISTANCE = 2, /* A name with one slip is likelier. */
};

static int fold(char letter)
{
    return letter == '_' ? '-' : tolower((uint8_t)letter);
}

static bool same(char a, char b)
{
    return fold(a) == fold(b);
}

bool spelling_equal(const char *a, const char *b)
{
    while (*a && same(*a, *b)) {
        a++;
        b++;
    }
    return *a == *b;
}

size_t spelling_distance(const char *a, const char *b)
{
    size_t a_length = strlen(a);
    size_t b_length = strlen(b);
    if (a_length > LONGEST_NAME || b_length > LONGEST_NAME)
        return SIZE_MAX;

    /* edits[i][j] is the distance between the first i letters of a and the first j of b. */
    uint8_t edits[LONGEST_NAME + 1][LONGEST_NAME + 1] = {0};
    for (size_t i = 0; i <= LONGEST_NAME; i++)
        edits[i][0] = edits[0][i] = (uint8_t)i;
    for (size_t i = 1; i <= a_length; i++) {
        for (size_t j = 1; j <= b_length; j++) {
            int fewest = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
            fewest = MIN(fewest, edits[i - 1][j - 1] + !same(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                fewest = MIN(fewest, edits[i - 2][j - 2] + 1);
            edits[i][j] = (uint8_t)fewest;
        }
    }
    return edits[a_length][b_length];
}

/* vLLM takes the beginning of a name for the name, so its users type those. */
static bool abbreviates(const char *typed, const char *name)
{
    size_t length = 0;
    while (typed[length] && same(typed[length], name[length]))
        length++;
    return !typed[length] && length >= SHORTEST_ABBREVIATION;
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
    size_t distance = spelling_distance(suggestion->typed, candidate);
    size_t longer = MAX(strlen(suggestion->typed), strlen(candidate));
    if (abbreviates(suggestion->typed, candidate))
        distance = MIN(distance, ABBREVIATION_DISTANCE);
    if (distance > longer / 2 || (suggestion->nearest && distance >= suggestion->distance))
        return;
    suggestion->nearest = candidate;
    suggestion->distance = distance;
}

static bool is_between(const char *text, const char *opening, const char *letters,
                       const char *closing)
{
    if (strncmp(text, opening, strlen(opening)) != 0)
        return false;
    text += strlen(opening);
    size_t length = strspn(text, letters);
    return length > 0 && strcmp(text + length, closing) == 0;
}

bool spelling_names_a_secret(const char *text)
{
    return strstr(text, "KEY") || strstr(text, "TOKEN") || strstr(text, "_SECRET");
}

bool is_variable_reference(const char *text)
{
    static const char inner[] = VARIABLE_LETTERS "abcdefghijklmnopqrstuvwxyz .:-?/";
    if (is_between(text, "${", inner, "}") || is_between(text, "$(", inner, ")") ||
        is_between(text, "{{", inner, "}}") || is_between(text, "${{", inner, "}}"))
        return true;
    return spelling_names_a_secret(text) && (is_between(text, "$", VARIABLE_LETTERS, "") ||
                                             is_between(text, "%", VARIABLE_LETTERS, "%"));
}

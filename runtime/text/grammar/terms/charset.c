#include "runtime/text/grammar/terms/charset.h"

#include <pthread.h>
#include <utf8proc.h>

#include "base/arithmetic.h"

enum {
    MAX_CATEGORY_RUNS = 8192, /* Unicode 15 has about 3,300. */
};

enum operation {
    UNION,
    INTERSECTION,
    DIFFERENCE,
    CATEGORIES,
};

void charsets_start(struct charsets *charsets, struct budget *budget)
{
    *charsets = (struct charsets){.sets.budget = budget, .results.budget = budget};
    const uint32_t all[] = {0, FIRST_SURROGATE, AFTER_SURROGATES, LAST_CHARACTER + 1};
    intern(&charsets->sets, all, 0);
    intern(&charsets->sets, all, COUNT_OF(all));
}

void charsets_release(struct charsets *charsets)
{
    intern_table_release(&charsets->sets);
    intern_table_release(&charsets->results);
    words_release(&charsets->scratch);
}

/* Says whether the set being gathered in `scratch` holds the characters from this one on. */
static void gather(struct charsets *charsets, uint32_t character, bool holds)
{
    if (holds != (charsets->scratch.count % 2 == 1))
        words_push(charsets->sets.budget, &charsets->scratch, character);
}

static uint32_t take_gathered(struct charsets *charsets)
{
    size_t count = charsets->scratch.count;
    charsets->scratch.count = 0;
    return intern(&charsets->sets, charsets->scratch.items, count);
}

static bool result_holds(enum operation operation, bool in_a, bool in_b)
{
    switch (operation) {
    case UNION:
        return in_a || in_b;
    case INTERSECTION:
        return in_a && in_b;
    default:
        return in_a && !in_b;
    }
}

static uint32_t combine(struct charsets *charsets, enum operation operation, uint32_t a, uint32_t b)
{
    uint32_t result = intern(&charsets->results, (uint32_t[]){operation, a, b}, 3);
    if (intern_value(&charsets->results, result) != NO_ID)
        return intern_value(&charsets->results, result);

    const uint32_t *a_edges = intern_key(&charsets->sets, a);
    const uint32_t *b_edges = intern_key(&charsets->sets, b);
    size_t a_count = intern_length(&charsets->sets, a);
    size_t b_count = intern_length(&charsets->sets, b);
    budget_spend(charsets->sets.budget, (a_count + b_count) / 4);
    for (size_t i = 0, j = 0; i < a_count || j < b_count;) {
        uint32_t a_edge = i < a_count ? a_edges[i] : UINT32_MAX;
        uint32_t b_edge = j < b_count ? b_edges[j] : UINT32_MAX;
        i += a_edge <= b_edge;
        j += b_edge <= a_edge;
        /* After an odd number of its edges, we are inside a set. */
        gather(charsets, MIN(a_edge, b_edge), result_holds(operation, i % 2 == 1, j % 2 == 1));
    }
    return intern_set_value(&charsets->results, result, take_gathered(charsets));
}

uint32_t charset_union(struct charsets *charsets, uint32_t a, uint32_t b)
{
    return combine(charsets, UNION, a, b);
}

uint32_t charset_intersection(struct charsets *charsets, uint32_t a, uint32_t b)
{
    return combine(charsets, INTERSECTION, a, b);
}

uint32_t charset_difference(struct charsets *charsets, uint32_t a, uint32_t b)
{
    return combine(charsets, DIFFERENCE, a, b);
}

uint32_t charset_range(struct charsets *charsets, uint32_t first, uint32_t last)
{
    if (first > last)
        return NO_CHARACTERS;
    uint32_t set = intern(&charsets->sets, (uint32_t[]){first, last + 1}, 2);
    return last < FIRST_SURROGATE ? set : charset_intersection(charsets, set, ALL_CHARACTERS);
}

uint32_t charset_only(struct charsets *charsets, uint32_t character)
{
    return charset_range(charsets, character, character);
}

/* The first characters of the runs that are of one category. Written once. */
static uint32_t run_starts[MAX_CATEGORY_RUNS];
static size_t run_count;

static void find_category_runs(void)
{
    run_count = 1;
    for (int32_t character = 1; character <= LAST_CHARACTER; character++)
        if (utf8proc_category(character) != utf8proc_category(character - 1) &&
            run_count < MAX_CATEGORY_RUNS)
            run_starts[run_count++] = (uint32_t)character;
}

uint32_t charset_of_categories(struct charsets *charsets, uint32_t categories)
{
    uint32_t result = intern(&charsets->results, (uint32_t[]){CATEGORIES, categories}, 2);
    if (intern_value(&charsets->results, result) != NO_ID)
        return intern_value(&charsets->results, result);

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_category_runs);
    if (run_count == MAX_CATEGORY_RUNS)
        budget_fail(charsets->sets.budget, ERROR_INTERNAL, "Unicode has outgrown our table");
    budget_spend(charsets->sets.budget, run_count);
    for (size_t i = 0; i < run_count; i++)
        gather(charsets, run_starts[i],
               categories >> utf8proc_category((int32_t)run_starts[i]) & 1);
    gather(charsets, LAST_CHARACTER + 1, false);
    uint32_t set = charset_intersection(charsets, take_gathered(charsets), ALL_CHARACTERS);
    return intern_set_value(&charsets->results, result, set);
}

uint32_t charset_first(const struct charsets *charsets, uint32_t set)
{
    return intern_key(&charsets->sets, set)[0];
}

bool charset_is_single(const struct charsets *charsets, uint32_t set)
{
    const uint32_t *edges = intern_key(&charsets->sets, set);
    return intern_length(&charsets->sets, set) == 2 && edges[1] == edges[0] + 1;
}

enum coverage charset_coverage(const struct charsets *charsets, uint32_t set, uint32_t first,
                               uint32_t last)
{
    const uint32_t *edges = intern_key(&charsets->sets, set);
    size_t count = intern_length(&charsets->sets, set);
    size_t passed = 0;
    for (size_t high = count; passed < high;) {
        size_t middle = (passed + high) / 2;
        if (edges[middle] <= first)
            passed = middle + 1;
        else
            high = middle;
    }
    if (passed < count && edges[passed] <= last)
        return COVERS_SOME;
    return passed % 2 == 1 ? COVERS_ALL : COVERS_NONE;
}

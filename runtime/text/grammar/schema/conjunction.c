#include "runtime/text/grammar/schema/conjunction.h"

#include <string.h>

#include "base/arithmetic.h"
#include "runtime/text/grammar/schema/loosening.h"
#include "runtime/text/grammar/terms/derivative.h"
#include "runtime/text/grammar/terms/regex.h"

enum {
    WORDS_PER_ADDRESS = sizeof(void *) / sizeof(uint32_t),
    BYTES_PER_STEP = 32,
};

void conjunction_add(struct budget *budget, struct conjunction *all, const json_t *schema)
{
    for (size_t i = 0; i < all->count; i++)
        if (all->schemas[i] == schema)
            return;
    if (schema && all->count == MAX_CONJUNCTION)
        budget_fail(budget, ERROR_INVALID, "more than %d schemas apply to one value",
                    MAX_CONJUNCTION);
    else if (schema)
        all->schemas[all->count++] = schema;
}

uint32_t conjunction_intern(struct intern_table *table, const struct conjunction *all, uint32_t tag)
{
    uint32_t key[1 + MAX_CONJUNCTION * WORDS_PER_ADDRESS] = {tag};
    memcpy(key + 1, all->schemas, all->count * sizeof(void *));
    return intern(table, key, 1 + all->count * WORDS_PER_ADDRESS);
}

struct conjunction conjunction_of_id(const struct intern_table *table, uint32_t id, uint32_t *tag)
{
    struct conjunction all = {.count = (intern_length(table, id) - 1) / WORDS_PER_ADDRESS};
    *tag = intern_key(table, id)[0];
    memcpy(all.schemas, intern_key(table, id) + 1, all.count * sizeof(void *));
    return all;
}

unsigned conjunction_types(struct budget *budget, const struct conjunction *all)
{
    unsigned types = TYPE_ANY;
    for (size_t i = 0; i < all->count; i++)
        types &= types_of_schema(budget, all->schemas[i]);
    return types;
}

void conjunction_refuse_unenforceable(struct terms *terms, const struct conjunction *all,
                                      unsigned types)
{
    for (size_t i = 0; i < all->count && !terms->loosens; i++)
        keywords_refuse_unenforceable(terms->budget, all->schemas[i], types);
}

uint32_t conjunction_least(const struct conjunction *all, const char *name)
{
    uint32_t least = 0;
    for (size_t i = 0; i < all->count; i++)
        least = MAX(least, keyword_count(all->schemas[i], name, 0));
    return least;
}

uint32_t conjunction_most(const struct conjunction *all, const char *name)
{
    uint32_t most = UNBOUNDED;
    for (size_t i = 0; i < all->count; i++)
        most = MIN(most, keyword_count(all->schemas[i], name, UNBOUNDED));
    return most;
}

static long double exact_number(const json_t *number)
{
    return json_is_integer(number) ? (long double)json_integer_value(number)
                                   : json_real_value(number);
}

/* Unlike json_equal, this is paid for, and takes 1.0 for 1. */
static bool are_equal(struct budget *budget, const json_t *a, const json_t *b)
{
    if (!b || type_of_value(a) != type_of_value(b) || json_array_size(a) != json_array_size(b) ||
        json_object_size(a) != json_object_size(b))
        return false;
    if (json_is_number(a))
        return exact_number(a) == exact_number(b);
    if (!json_is_array(a) && !json_is_object(a))
        return budget_spend(budget, json_string_length(a) / BYTES_PER_STEP) && json_equal(a, b);
    if (!budget_enter(budget))
        return false;
    bool equal = true;
    for (size_t i = 0; i < json_array_size(a) && equal; i++)
        equal = budget_spend(budget, 1) &&
                are_equal(budget, json_array_get(a, i), json_array_get(b, i));
    const char *name;
    size_t length;
    json_t *value;
    json_object_keylen_foreach ((json_t *)a, name, length, value)
        equal = budget_spend(budget, 2 + length / BYTES_PER_STEP) && equal &&
                are_equal(budget, value, json_object_getn(b, name, length));
    budget_leave(budget);
    return equal;
}

static bool is_listed(struct budget *budget, const json_t *list, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(list) && budget_spend(budget, 1); i++)
        if (are_equal(budget, value, json_array_get(list, i)))
            return true;
    return false;
}

/* `source` is the list that the value comes from, which need not be searched. */
static void keep_if_allowed(struct budget *budget, const struct conjunction *all, json_t *value,
                            const json_t *source, json_t *kept)
{
    for (size_t i = 0; i < all->count; i++) {
        const json_t *constant = json_object_get(all->schemas[i], "const");
        const json_t *list = json_member(all->schemas[i], "enum");
        if (!budget_spend(budget, 2) || (constant && !are_equal(budget, value, constant)) ||
            (list && list != source && !is_listed(budget, list, value)))
            return;
    }
    if (json_array_append(kept, value) != 0)
        budget_fail_memory(budget);
}

json_t *conjunction_values(struct budget *budget, const struct conjunction *all)
{
    for (size_t i = 0; i < all->count; i++) {
        json_t *constant = json_object_get(all->schemas[i], "const");
        const json_t *list = json_member(all->schemas[i], "enum");
        if (!constant && !list)
            continue;
        json_t *kept = json_array();
        if (!kept)
            budget_fail_memory(budget);
        if (constant)
            keep_if_allowed(budget, all, constant, NULL, kept);
        for (size_t j = 0; !constant && j < json_array_size(list); j++)
            keep_if_allowed(budget, all, json_array_get(list, j), list, kept);
        return kept;
    }
    return NULL;
}

/* Drafts before 2020 wrote the prefix as `items`, and the rest as `additionalItems`. */
static bool has_old_prefix(const json_t *schema)
{
    return json_is_array(json_member(schema, "items"));
}

static const json_t *prefix_of(const json_t *schema)
{
    return json_member(schema, has_old_prefix(schema) ? "items" : "prefixItems");
}

size_t conjunction_prefix_length(const struct conjunction *all)
{
    size_t length = 0;
    for (size_t i = 0; i < all->count; i++)
        length = MAX(length, json_array_size(prefix_of(all->schemas[i])));
    return length;
}

struct conjunction conjunction_for_item(struct budget *budget, const struct conjunction *all,
                                        size_t index)
{
    struct conjunction item = {0};
    for (size_t i = 0; i < all->count && budget_spend(budget, 4); i++) {
        const json_t *schema = all->schemas[i];
        const json_t *own = json_array_get(prefix_of(schema), index);
        const char *rest = has_old_prefix(schema) ? "additionalItems" : "items";
        conjunction_add(budget, &item, own ? own : json_member(schema, rest));
    }
    return item;
}

struct conjunction conjunction_for_property(struct terms *terms, const struct conjunction *all,
                                            const char *name, size_t length)
{
    struct budget *budget = terms->budget;
    struct conjunction property = {0};
    for (size_t i = 0; i < all->count && budget_spend(budget, 4 + length / BYTES_PER_STEP); i++) {
        const json_t *schema = all->schemas[i];
        const json_t *declared = json_object_getn(json_member(schema, "properties"), name, length);
        conjunction_add(budget, &property, declared);
        bool is_additional = !declared;

        const char *pattern;
        size_t pattern_length;
        json_t *value;
        json_object_keylen_foreach (json_member(schema, "patternProperties"), pattern,
                                    pattern_length, value) {
            if (pattern_is_dropped(terms, pattern, pattern_length)) {
                is_additional = false;
                continue;
            }
            if (!term_matches(terms, regex_found(terms, pattern, pattern_length), name, length))
                continue;
            conjunction_add(budget, &property, value);
            is_additional = false;
        }
        if (is_additional)
            conjunction_add(budget, &property, json_member(schema, "additionalProperties"));
    }
    return property;
}

/* Schemas that one value must satisfy all at once, and what they say together. */
#pragma once

#include "runtime/text/grammar/schema/keywords.h"
#include "runtime/text/grammar/terms/term.h"

enum {
    MAX_CONJUNCTION = 32
};

/* Starts as {0}, which any value satisfies. Borrows the schemas. */
struct conjunction {
    size_t count;
    const json_t *schemas[MAX_CONJUNCTION];
};

/* Ignores NULL, and a schema that is there already. */
void conjunction_add(struct budget *budget, struct conjunction *all, const json_t *schema);
/* Numbers conjunctions in a table, by the addresses of their schemas and a tag. */
uint32_t conjunction_intern(struct intern_table *table, const struct conjunction *all,
                            uint32_t tag);
struct conjunction conjunction_of_id(const struct intern_table *table, uint32_t id, uint32_t *tag);

/* The rest looks only at the schemas' own keywords, which keywords_check must have passed. */

unsigned conjunction_types(struct budget *budget, const struct conjunction *all);
/* Fails the budget at what we cannot enforce for these types, unless `terms` loosens. */
void conjunction_refuse_unenforceable(struct terms *terms, const struct conjunction *all,
                                      unsigned types);
/* The tightest of a pair of keywords such as `minItems` and `maxItems`. */
uint32_t conjunction_least(const struct conjunction *all, const char *name);
uint32_t conjunction_most(const struct conjunction *all, const char *name);
/* A new list of the values that every `const` and `enum` allows, or NULL if there is neither. */
json_t *conjunction_values(struct budget *budget, const struct conjunction *all);

/* How many leading items have schemas of their own. */
size_t conjunction_prefix_length(const struct conjunction *all);
struct conjunction conjunction_for_item(struct budget *budget, const struct conjunction *all,
                                        size_t index);
struct conjunction conjunction_for_property(struct terms *terms, const struct conjunction *all,
                                            const char *name, size_t length);

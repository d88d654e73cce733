/* The keywords of JSON Schema: which we know, what each may hold, and which we cannot enforce. Any
 * other word is an annotation, as the standard has it. */
#pragma once

#include "base/json.h"
#include "runtime/text/grammar/storage/budget.h"

enum json_types {
    TYPE_NULL = 1 << 0,
    TYPE_BOOLEAN = 1 << 1,
    TYPE_INTEGER = 1 << 2,
    TYPE_FRACTION = 1 << 3,
    TYPE_STRING = 1 << 4,
    TYPE_ARRAY = 1 << 5,
    TYPE_OBJECT = 1 << 6,
    TYPE_NUMBER = TYPE_INTEGER | TYPE_FRACTION,
    TYPE_ANY = (1 << 7) - 1,
};

unsigned type_of_value(const json_t *value);
/* What a schema's `type` allows. */
unsigned types_of_schema(struct budget *budget, const json_t *schema);

/* Fails the budget if a keyword holds the wrong kind of value. Returns whether the schema says
 * anything itself, beside pointing at others with $ref, allOf, anyOf and oneOf. */
bool keywords_check(struct budget *budget, const json_t *schema);
/* Fails the budget if the schema asks something of values of these types that we cannot enforce. */
void keywords_refuse_unenforceable(struct budget *budget, const json_t *schema, unsigned types);
/* The value of a keyword such as `maxItems`. Any beyond 32 bits is UINT32_MAX. */
uint32_t keyword_count(const json_t *schema, const char *name, uint32_t otherwise);

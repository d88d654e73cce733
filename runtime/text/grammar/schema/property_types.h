/* The types that each property of an object may have, for reading values that are bare text. */
#pragma once

#include "runtime/text/grammar/schema/keywords.h"

/* A table that allows at least the types that the schema does. It takes any schema: where that is
 * wrong, or `steps_left` runs out, any type is allowed. NULL if memory runs out. */
json_t *property_types_new(const json_t *schema, size_t *steps_left);

/* These take NULL for a table that allows anything. Types are sets of enum json_types. */
unsigned property_types_of(const json_t *table, const char *name, size_t length);
unsigned property_types_of_others(const json_t *table);
/* An object whose keys are the properties that the schema names. */
json_t *property_types_names(const json_t *table);

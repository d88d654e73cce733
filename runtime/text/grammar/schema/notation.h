/* How a schema's values are written: as JSON, or in one of two forms that models use for calls. */
#pragma once

#include "runtime/text/grammar/program/emit.h"
#include "runtime/text/grammar/schema/argument_tags.h"

/* All zeros for JSON. */
struct notation {
    /* Like JSON, but strings stand unescaped between two of these, and keys are bare and sorted. */
    const char *quote;

    /* The outermost object is `opening` and then tags. The lists and objects in it are JSON. */
    const struct argument_tags *tags;
    const char *opening;
    const json_t *property_types; /* By which its values will be read. */
};

uint32_t notation_string_rule(struct workshop *shop, const struct notation *notation, uint32_t term,
                              uint32_t max_length);
/* Adds True, False and None to a term of bare values, as templates print them. */
uint32_t with_python_words(struct terms *terms, uint32_t term);
/* The texts that would be read as a value of one of these types, and so not as a string. */
uint32_t texts_read_as(struct terms *terms, unsigned types);

/* These read a key and all up to its value. `tags` is NULL but for the outermost object. */
uint32_t emit_key(struct workshop *shop, const struct notation *notation,
                  const struct argument_tags *tags, const char *name, size_t length, uint32_t next);
uint32_t emit_any_key(struct workshop *shop, const struct notation *notation,
                      const struct argument_tags *tags, uint32_t term, uint32_t next);

/* Reads the objects of tokenizer.json that have a "type", such as a normalizer or a decoder. */
#pragma once

#include <stdbool.h>

#include "base/json.h"

bool part_is(const json_t *part, const char *type);
/* Fails with a message that names the part's `role` and type. */
bool part_refuse(const json_t *part, const char *role, struct error *err);
bool part_flag(const json_t *part, const char *key, bool otherwise);

typedef bool part_adder(void *target, const json_t *part, struct error *err);

/* Calls `add` for a part, or for each in a Sequence, whose list is named `list_key`. A NULL part
 * is an empty Sequence. */
bool part_for_each(const json_t *part, const char *list_key, part_adder *add, void *target,
                   struct error *err);

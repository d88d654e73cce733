/* Options that hold a JSON object whose keys are fixed. */
#pragma once

#include "base/json.h"

struct object_key {
    const char *name; /* NULL ends a table. */
    json_type type;   /* JSON_TRUE is any boolean, and JSON_REAL any number. */
};

struct object_form {
    const struct object_key *keys;
    const char *otherwise; /* Where to set any other key, or NULL. */
};

bool object_check(json_t *object, const struct object_form *form, struct error *err);
/* Parses and checks an option's text. NULL, for an option that was not given, is an empty object.
 */
json_t *object_read(const char *flag, const char *text, const struct object_form *form,
                    struct error *err);

/* A value deep in a request, which knows its own path, such as input[3].content[0].text.
 *
 * As with fields, `null` counts as absent, the first failure sticks, and later reads find nothing.
 * A place points to its parent, which must outlive it. */
#pragma once

#include "server/api/fields.h"

struct place {
    const json_t *value; /* NULL if absent. */
    struct api_error *failure;
    const struct place *parent; /* NULL for a field of the body. */
    const char *key;            /* Static, or NULL for an element of a list. */
    size_t index;
};

struct place place_of_field(const struct fields *fields, const char *name);
/* Refuses a parent that is there and is no object. */
struct place place_member(const struct place *object, const char *key);
struct place place_element(const struct place *list, size_t index);

static inline bool place_ok(const struct place *place)
{
    return !api_error_is_set(place->failure);
}

/* Refuses a value that is absent or of another type. JSON_TRUE stands for both booleans. */
bool place_expect(const struct place *place, json_type type);
const json_t *place_required(const struct place *object, const char *key, json_type type);
const json_t *place_optional(const struct place *object, const char *key, json_type type);

typedef void element_reader(void *context, const struct place *element);
/* Reads a list of objects, if it is there, up to the first failure. */
void place_read_list(const struct place *list, element_reader *read, void *context);

void place_spell(const struct place *place, struct buffer *out);
/* The message is the path, a space, and the rest. */
void place_refuse(const struct place *place, enum error_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* For an object whose `type` we lack. `advice` says what would do. */
void place_refuse_type(const struct place *object, const char *advice);

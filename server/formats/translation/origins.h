/* Where each part of a translated request came from, so that errors name what was sent. */
#pragma once

#include "server/formats/translation/place.h"

/* Starts as {0}, apart from `schema_key`. */
struct origins {
    json_t *paths; /* From the likes of "messages[2]" to the client's path. */
    struct field_origin {
        const char *field, *client_field;
    } fields[8];
    size_t field_count;
    const char *schema_key; /* The client's name for a tool's `parameters`. */
};

void origins_release(struct origins *origins);

/* Both names are static. */
void origins_note_field(struct origins *origins, const char *field, const char *client_field);
/* `list` is "messages" or "tools". Returns false if memory runs out. */
bool origins_note_element(struct origins *origins, const char *list, size_t index,
                          const struct place *origin);

/* Rewrites an error about the conversation's fields into one about the client's. */
void origins_explain(const struct origins *origins, struct api_error *failure);

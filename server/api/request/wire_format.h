/* How a route speaks. Its format reads the body, and owns every byte of the replies and errors. */
#pragma once

#include "server/api/fields.h"
#include "server/api/model/served_model.h"

struct generation_request;
struct reply;
struct reply_item;

/* Fills an empty request from a body's fields. */
typedef bool request_reader(struct generation_request *request, const struct served_model *model,
                            const struct fields *fields);

/* A route that does not generate needs `fail` alone. The writers append to the buffer, and leave it
 * to their caller to check it. */
struct wire_format {
    request_reader *read;
    /* The format's own memory, the request's `format_state`, starts as zeros before `read`. */
    size_t state_size;
    void (*release)(void *state); /* Frees what it points to. May be NULL. */

    /* These two write only to a stream. `begin` may be NULL, and fails if memory runs out. */
    bool (*begin)(struct reply *reply, struct buffer *out);
    void (*add)(struct reply *reply, const struct reply_item *item, struct buffer *out);
    /* Writes the end of a stream, or the whole of a plain reply. */
    void (*end)(struct reply *reply, struct buffer *out);
    /* Writes the end of `stream`, or a whole body if that is NULL. */
    void (*fail)(const struct api_error *failure, struct reply *stream, struct buffer *out);

    bool pools;              /* It serves embedding models and rerankers, and no others. */
    bool compares_prompts;   /* So one version of the weights must compute them all. */
    bool ignores_fields;     /* Those of ignored_fields.h, which others refuse. */
    bool spells_abort;       /* Or else an aborted request gets an error. */
    const char *stream_type; /* A stream's Content-Type. */
    const char *heartbeat;   /* What a stream sends during a long silence. */

    /* Headers of the request, or NULL. */
    const char *key_header;  /* May hold the bare API key, in place of Authorization. */
    const char *salt_header; /* Holds the cache salt, unless the body does. */
};

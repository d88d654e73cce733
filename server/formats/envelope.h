/* What surrounds the answers in OpenAI's style: the id, the model and the usage, once for a
 * plain reply and in every event of a stream. */
#pragma once

#include "server/api/reply/reply.h"
#include "server/formats/common_fields.h"

#define ENVELOPE_STREAM_TYPE "text/event-stream; charset=utf-8"
#define ENVELOPE_HEARTBEAT ": keep-alive\n\n"

/* Appends one JSON object to `out`, which is the bytes of the reply's output. */
typedef void answer_writer(const struct reply *reply, struct answer *answer, struct buffer *out);

struct envelope_style {
    const char *id_prefix;
    const char *object;
    const char *chunk_object;
    const char *list_name; /* The member that holds the answers. */
    answer_writer *write;
    /* Or NULL. Appends members, each after a comma, to a plain reply or a stream's first event. */
    void (*write_prompt)(const struct reply *reply, struct buffer *out);
    bool has_request_id;
};

/* A format's state, or the first member of it. */
struct envelope {
    struct reply_options options;
    const struct envelope_style *style;
    bool wrote_prompt;
    struct buffer head;           /* Of the reply or of each chunk, up to the first answer. */
    size_t provenance_start;      /* In the head. */
    uint32_t fingerprint_changes; /* That the head has followed. */
};

static inline const struct reply_options *envelope_options(const struct reply *reply)
{
    return &((const struct envelope *)reply->request->format_state)->options;
}

bool envelope_begin(const struct reply *reply, const struct envelope_style *style);
/* Appends one event of a stream. */
void envelope_write_chunk(const struct reply *reply, answer_writer *write, struct answer *answer,
                          struct buffer *out);

/* These are members of a wire_format. */
void envelope_end(struct reply *reply, struct buffer *out);
void envelope_fail(const struct api_error *failure, struct reply *stream, struct buffer *out);
void envelope_release(void *state);

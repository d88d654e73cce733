/* Turns the engine's events for one request into the bytes of its reply, plain or streamed. */
#pragma once

#include "base/buffer.h"
#include "runtime/engine/request/events.h"
#include "server/api/generation_request.h"

#define EVENT_STREAM_HEARTBEAT ": keep-alive\n\n"

struct usage {
    uint64_t prompt_tokens; /* Each prompt counts once, however many choices it has. */
    uint64_t cached_tokens;
    uint64_t completion_tokens;
};

struct reply_writer;

/* The model and the request must outlive the writer. `id` must need no escaping. */
struct reply_writer *reply_writer_new(const struct served_model *model,
                                      const struct generation_request *request, const char *id,
                                      struct error *err);
void reply_writer_free(struct reply_writer *writer); /* Accepts NULL. */

/* Takes a score or a token of prompt number `prompt`. A stream's events are appended to `out`. */
bool reply_writer_add(struct reply_writer *writer, size_t prompt, const struct event *event,
                      struct buffer *out, struct error *err);
/* Appends the end of a stream, or the whole of a plain reply. */
void reply_writer_finish(struct reply_writer *writer, struct buffer *out);
const struct usage *reply_writer_usage(const struct reply_writer *writer);
/* The memory that holds what has not been written out yet. */
size_t reply_writer_gathered_bytes(const struct reply_writer *writer);

/* Appends the end of a stream that has failed. */
void reply_write_stream_error(const struct api_error *failure, struct buffer *out);

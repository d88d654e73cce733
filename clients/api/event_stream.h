/* Splits server-sent events, however their bytes arrive. */
#pragma once

#include "base/buffer.h"

enum {
    MAX_EVENT_BYTES = 256 << 20,
};

/* `data` is followed by a NUL. Returning false stops the stream with that error. */
typedef bool event_handler(void *context, const char *data, size_t length, struct error *);

/* Starts as {0}. */
struct event_stream {
    struct buffer line;
    struct buffer data; /* Each of the event's data lines, with a line feed. */
};

void event_stream_release(struct event_stream *stream);
bool event_stream_feed(struct event_stream *stream, const char *bytes, size_t length,
                       event_handler *handler, void *context, struct error *err);

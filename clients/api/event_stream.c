#include "clients/api/event_stream.h"

#include <string.h>

void event_stream_release(struct event_stream *stream)
{
    buffer_release(&stream->line);
    buffer_release(&stream->data);
}

static bool end_line(struct event_stream *stream, event_handler *handler, void *context,
                     struct error *err)
{
    struct buffer *line = &stream->line;
    struct buffer *data = &stream->data;
    if (line->length > 0 && line->data[line->length - 1] == '\r')
        buffer_truncate(line, line->length - 1);

    bool handled = true;
    if (line->length == 0 && data->length > 0) {
        buffer_truncate(data, data->length - 1);
        handled = handler(context, data->data, data->length, err);
        buffer_truncate(data, 0);
    } else if (strncmp(buffer_string(line), "data:", strlen("data:")) == 0) {
        size_t start = strlen("data:") + (line->data[strlen("data:")] == ' ');
        buffer_append(data, line->data + start, line->length - start);
        buffer_append_byte(data, '\n');
    }
    buffer_truncate(line, 0);
    return handled && buffer_check(data, err);
}

bool event_stream_feed(struct event_stream *stream, const char *bytes, size_t length,
                       event_handler *handler, void *context, struct error *err)
{
    for (const char *end = bytes + length; bytes < end;) {
        const char *line_end = memchr(bytes, '\n', (size_t)(end - bytes));
        buffer_append(&stream->line, bytes, (size_t)((line_end ? line_end : end) - bytes));
        if (!buffer_check(&stream->line, err))
            return false;
        if (stream->line.length + stream->data.length > MAX_EVENT_BYTES)
            return error_set(err, ERROR_TOO_LARGE, "an event is over %d bytes", MAX_EVENT_BYTES);
        if (!line_end)
            break;
        if (!end_line(stream, handler, context, err))
            return false;
        bytes = line_end + 1;
    }
    return true;
}

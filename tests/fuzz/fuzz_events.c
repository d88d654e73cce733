/* What the clients read from a server: an event stream, and the JSON in its events. */
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "clients/api/event_stream.h"
#include "clients/api/reply.h"
#include "clients/bench/transcript.h"
#include "clients/terminal.h"

static bool read_event(void *transcript, const char *data, size_t length, struct error *err)
{
    SCOPED_BUFFER shown = {0};
    terminal_append_text(&shown, data, length);
    if (strlen(buffer_string(&shown)) != shown.length || strpbrk(buffer_string(&shown), "\033\r\a"))
        abort();

    reply_check(data, length, err);
    SCOPED_JSON *reply = reply_parse(data, length, err);
    return !reply || transcript_add(transcript, reply, err);
}

static json_t *read_in_pieces(const char *bytes, size_t size, size_t piece)
{
    struct error err;
    struct event_stream stream = {0};
    json_t *transcript = transcript_new();
    for (size_t at = 0; at < size; at += piece)
        event_stream_feed(&stream, bytes + at, MIN(piece, size - at), read_event, transcript, &err);
    event_stream_release(&stream);
    return transcript;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED_JSON *whole = read_in_pieces((const char *)data, size, size);
    SCOPED_JSON *split = read_in_pieces((const char *)data, size, 1);
    if (!json_equal(whole, split))
        abort();

    SCOPED_JSON *half = read_in_pieces((const char *)data, size / 2, size);
    SCOPED_BUFFER difference = {0};
    transcript_write_difference(&difference, whole, half);
    return 0;
}

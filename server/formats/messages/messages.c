#include "server/formats/messages/messages.h"

#include "server/api/request/body.h"
#include "server/formats/envelope.h"
#include "server/formats/messages/request.h"
#include "server/formats/messages/state.h"
#include "server/formats/messages/writer.h"

const struct wire_format messages_format = {
    .read = messages_read_request,
    .state_size = sizeof(struct message_state),
    .add = messages_add,
    .end = messages_end,
    .fail = messages_fail,
    .stream_type = ENVELOPE_STREAM_TYPE,
    .heartbeat = "event: ping\ndata: {\"type\":\"ping\"}\n\n",
    .key_header = "x-api-key",
    .salt_header = "X-Claude-Code-Session-Id",
};

bool messages_count_tokens(const struct lookup *lookup, struct buffer *out,
                           struct api_error *failure)
{
    SCOPED_JSON *body =
        body_parse(lookup->model, lookup->body->data, lookup->body->length, failure);
    size_t count;
    if (!body || !messages_count_prompt(lookup->model, &(struct fields){body, failure}, &count))
        return false;
    buffer_printf(out, "{\"input_tokens\":%zu}", count);
    return buffer_check(out, &failure->error);
}

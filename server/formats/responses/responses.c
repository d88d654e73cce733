#include "server/formats/responses/responses.h"

#include "server/formats/envelope.h"
#include "server/formats/responses/request.h"
#include "server/formats/responses/state.h"
#include "server/formats/responses/writer.h"

static void release(void *format_state)
{
    struct response_state *state = format_state;
    namespaces_release(&state->namespaces);
    buffer_release(&state->settings);
}

const struct wire_format responses_format = {
    .read = responses_read_request,
    .state_size = sizeof(struct response_state),
    .release = release,
    .begin = responses_begin,
    .add = responses_add,
    .end = responses_end,
    .fail = responses_fail,
    .stream_type = ENVELOPE_STREAM_TYPE,
    .heartbeat = ENVELOPE_HEARTBEAT,
    .salt_header = "session-id",
};

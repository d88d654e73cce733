/* Times all that a pool thread does for a request: from the bytes of `body`, in the format of
 * `route`, to what the engine takes. The model is that of the first `folder` and `template`. */
#include <string.h>

#include "base/allowance.h"
#include "server/api/request/generation_request.h"
#include "server/formats/chat.h"
#include "server/formats/messages/messages.h"
#include "server/formats/responses/responses.h"
#include "tests/support/cpu_time.h"
#include "tests/support/driver_main.h"

enum {
    CONTEXT_TOKENS = 1 << 22
};

static const struct served_model *model_of(const json_t *request, struct error *err)
{
    static struct config config;
    static struct served_model *loaded;
    static json_t *first_request; /* The configuration borrows its strings. */
    if (loaded)
        return loaded;
    first_request = json_incref((json_t *)request);
    config = config_defaults();
    config.model = json_string_value(json_member(first_request, "folder"));
    config.chat_template = json_string_value(json_member(first_request, "template"));
    config.load_format = CONFIG_LOAD_DUMMY;
    SCOPED(served_model) *model = served_model_open(&config, config.model, err);
    if (!model || !served_model_load_text(model, err))
        return NULL;
    model->max_context = CONTEXT_TOKENS;
    loaded = MOVE(model);
    return loaded;
}

static const struct wire_format *format_of(const json_t *route)
{
    if (json_string_is(route, "/v1/responses"))
        return &responses_format;
    return json_string_is(route, "/v1/messages") ? &messages_format : &chat_format;
}

json_t *driver_answer(const json_t *request, struct error *err)
{
    const struct served_model *model = model_of(request, err);
    if (!model)
        return NULL;
    const json_t *body = json_member(request, "body");
    struct api_error failure = {0};
    struct allowance allowance;

    double start = cpu_milliseconds();
    allowance_begin(&allowance, NULL);
    SCOPED(generation_request) *read =
        generation_request_parse(model, format_of(json_member(request, "route")),
                                 json_string_value(body), json_string_length(body), &failure);
    allowance_end();
    double milliseconds = cpu_milliseconds() - start;

    if (!read) {
        *err = failure.error;
        return NULL;
    }
    return json_pack("{sI sf}", "tokens", (json_int_t)read->prompts[0].tokens.count, "milliseconds",
                     milliseconds);
}

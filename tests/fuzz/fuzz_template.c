/* The input is a chat template and, after a NUL, perhaps the JSON of a chat's messages. The first
 * of them may hold its `tools`. */
#include <string.h>

#include "base/json.h"
#include "base/rng.h"
#include "runtime/text/template/probes.h"

static const char usual_messages[] =
    "[{\"role\": \"user\", \"content\": \" h\\u00e9llo, \\n\"}, {\"role\": \"assistant\", "
    "\"tool_calls\": [{\"function\": {\"name\": \"f\", \"arguments\": \"{\\\"a\\\": [0.5]}\"}}]}]";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *source = (const char *)data;
    size_t length = strnlen(source, size);
    struct error err;
    SCOPED(jinja) *jinja = jinja_new(source, length, &err);
    if (!jinja)
        return 0;
    SCOPED_JSON *messages = length < size
                                ? json_parse(source + length + 1, size - length - 1, &err)
                                : json_parse(usual_messages, strlen(usual_messages), &err);
    const struct chat chat = {.messages = messages,
                              .tools = json_member(json_array_get(messages, 0), "tools"),
                              .continue_final_message = size % 4 == 0};

    /* The input's length picks the adaptations. Probing is slow, so few inputs do it. */
    struct prompt_style style = {.jinja = jinja, .adaptations = rng_mix(size)};
    if (size % 64 == 0) {
        style.adaptations = 0;
        (void)probes_learn(&style, size % 128 == 0, &err);
    }

    /* With most of the steps already spent, an endless template ends quickly. */
    SCOPED_WORKSPACE space = {.steps = JINJA_MAX_STEPS - 100000};
    struct text text = prompt_render(&space, &style, &chat).text;
    if (!space.failed && !utf8_is_valid(text.bytes, text.length))
        abort();
    return 0;
}

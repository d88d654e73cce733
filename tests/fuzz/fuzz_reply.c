/* The first byte chooses the rules, and the rest is a reply. Fed whole or a character at a time, it
 * must give the same result. */
#include <string.h>

#include "base/buffer.h"
#include "base/utf8.h"
#include "runtime/text/reply/reply_parser.h"

struct outcome {
    struct buffer by_kind[REPLY_DELTA_TOOL_CALL + 1];
};

static void record(void *context, const struct reply_delta *delta)
{
    struct buffer *joined = &((struct outcome *)context)->by_kind[delta->kind];
    if (delta->length == 0 || !utf8_is_valid(delta->text, delta->length))
        abort();
    if (delta->kind == REPLY_DELTA_TOOL_CALL)
        buffer_printf(joined, "\n%u %s ", delta->call_index, delta->call_name);
    buffer_append(joined, delta->text, delta->length);
}

static struct outcome parse(const struct reply_rules *rules, const char *text, size_t length,
                            bool whole)
{
    struct outcome outcome = {0};
    struct error err;
    SCOPED(reply_parser) *parser = reply_parser_new(rules, record, &outcome, &err);
    for (size_t at = 0, piece; parser && at < length; at += piece) {
        piece = whole ? length : utf8_decode(text + at, length - at).length;
        if (!reply_parser_feed(parser, text + at, piece, &err))
            abort();
    }
    if (!parser || !reply_parser_finish(parser, &err))
        abort();
    return outcome;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const struct reply_rules rules = {
        .format.tools = data[0] % 4,
        .thinking = data[0] / 4 % 3,
        .choice = data[0] < 0x80 ? TOOL_CHOICE_AUTO : TOOL_CHOICE_NONE,
        .parallel_calls = data[0] < 0x40,
    };
    const char *text = (const char *)data + 1;
    size_t length = utf8_valid_length(text, size - 1);
    struct outcome whole = parse(&rules, text, length, true);
    struct outcome split = parse(&rules, text, length, false);
    for (size_t kind = 0; kind <= REPLY_DELTA_TOOL_CALL; kind++) {
        SCOPED_BUFFER a = whole.by_kind[kind];
        SCOPED_BUFFER b = split.by_kind[kind];
        if (a.length != b.length || memcmp(buffer_string(&a), buffer_string(&b), a.length) != 0)
            abort();
    }
    return 0;
}

/* Every decision waits until the text that it depends on is there, which is what makes the result
 * independent of the splits. */
#include "runtime/text/reply/reply_parser.h"

#include <openssl/rand.h>
#include <string.h>

#include "base/ascii.h"
#include "runtime/text/reply/reading/call_reader.h"
#include "runtime/text/reply/markers.h"

enum {
    ID_LETTERS = 24,
    MISTRAL_ID_LETTERS = 9, /* Its templates refuse any other id when the call comes back. */
};

enum stage {
    STAGE_OPENING, /* <think> may come. */
    STAGE_REASONING,
    STAGE_CALL_MAY_START, /* Llama's bare calls stand only here: first, or after another. */
    STAGE_CONTENT,
    STAGE_CALL,
};

struct reply_parser {
    enum tool_format format;
    bool reads_calls;
    bool parallel_calls;
    bool starts_in_reasoning;
    reply_delta_callback *on_delta;
    void *context;

    enum stage stage;
    struct buffer pending; /* Not yet understood, from `consumed` on. */
    size_t consumed;
    bool is_final;
    struct call_reader reader;
    uint32_t call_count;

    /* White space at the edges of reasoning and of calls belongs to the markers. */
    struct buffer held_space;
    bool drops_leading_space;
    bool has_content;

    bool failed;
    struct error error;
};

struct reply_parser *reply_parser_new(const struct reply_rules *rules,
                                      reply_delta_callback *on_delta, void *context,
                                      struct error *err)
{
    struct reply_parser *parser = malloc(sizeof *parser);
    if (!parser) {
        error_out_of_memory(err);
        return NULL;
    }
    *parser = (struct reply_parser){
        .format = rules->format.tools,
        .reads_calls = rules->choice != TOOL_CHOICE_NONE,
        .parallel_calls = rules->parallel_calls,
        .starts_in_reasoning = rules->thinking == CHAT_THINKING_OPEN,
        .on_delta = on_delta,
        .context = context,
        .stage = rules->thinking == CHAT_THINKING_OVER ? STAGE_CALL_MAY_START : STAGE_OPENING,
    };
    return parser;
}

void reply_parser_free(struct reply_parser *parser)
{
    if (!parser)
        return;
    buffer_release(&parser->pending);
    buffer_release(&parser->held_space);
    free(parser);
}

uint32_t reply_parser_call_count(const struct reply_parser *parser)
{
    return parser->call_count;
}

static struct span unread(const struct reply_parser *parser)
{
    return (struct span){buffer_string(&parser->pending) + parser->consumed,
                         parser->pending.length - parser->consumed};
}

static void deliver(struct reply_parser *parser, const char *text, size_t length)
{
    bool is_reasoning = parser->stage == STAGE_REASONING;
    if (length == 0)
        return;
    parser->has_content |= !is_reasoning;
    parser->on_delta(parser->context,
                     &(struct reply_delta){
                         .kind = is_reasoning ? REPLY_DELTA_REASONING : REPLY_DELTA_CONTENT,
                         .text = text,
                         .length = length,
                     });
}

static void release_space(struct reply_parser *parser)
{
    if (!parser->drops_leading_space)
        deliver(parser, parser->held_space.data, parser->held_space.length);
    buffer_truncate(&parser->held_space, 0);
}

/* Consumes bytes as reasoning or content, but holds back the white space at their end. */
static void pass_on(struct reply_parser *parser, size_t length)
{
    const char *space = parser->stage == STAGE_REASONING ? "\r\n" : REPLY_SPACE;
    const char *text = unread(parser).bytes;
    parser->consumed += length;

    size_t end = length;
    while (end > 0 && byte_is_one_of(text[end - 1], space))
        end--;
    if (end > 0) {
        size_t start = parser->drops_leading_space ? strspn(text, space) : 0;
        release_space(parser);
        deliver(parser, text + start, end - start);
        parser->drops_leading_space = false;
    }
    buffer_append(&parser->held_space, text + end, length - end);
}

static void hold_space(struct reply_parser *parser)
{
    size_t length = strspn(unread(parser).bytes, REPLY_SPACE);
    buffer_append(&parser->held_space, unread(parser).bytes, length);
    parser->consumed += length;
}

/* Passes on all that cannot be part of the marker, and returns whether the marker is next. */
static bool pass_on_until(struct reply_parser *parser, const char *marker)
{
    struct span text = unread(parser);
    enum scan_status status = SCAN_BROKEN;
    size_t at = 0;
    for (; at < text.length; at++) {
        if (text.bytes[at] == marker[0])
            status = match_marker((struct span){text.bytes + at, text.length - at}, marker,
                                  parser->is_final);
        if (status != SCAN_BROKEN)
            break;
    }
    pass_on(parser, at);
    return status == SCAN_COMPLETE;
}

static void cross_think_marker(struct reply_parser *parser, const char *marker, enum stage next)
{
    parser->consumed += strlen(marker);
    parser->stage = next;
    parser->drops_leading_space = true;
    buffer_truncate(&parser->held_space, 0);
}

/* Each read_ function returns whether it moved on to another stage. */
static bool read_opening(struct reply_parser *parser)
{
    if (parser->starts_in_reasoning)
        parser->consumed += strspn(unread(parser).bytes, "\r\n");
    else
        hold_space(parser);
    enum scan_status status = match_marker(unread(parser), THINK_OPEN, parser->is_final);
    if (status == SCAN_COMPLETE)
        cross_think_marker(parser, THINK_OPEN, STAGE_REASONING);
    else if (status == SCAN_BROKEN)
        parser->stage = parser->starts_in_reasoning ? STAGE_REASONING : STAGE_CALL_MAY_START;
    return status != SCAN_INCOMPLETE;
}

static bool read_reasoning(struct reply_parser *parser)
{
    if (!pass_on_until(parser, THINK_CLOSE))
        return false;
    cross_think_marker(parser, THINK_CLOSE, STAGE_CALL_MAY_START);
    return true;
}

static void start_call(struct reply_parser *parser, const char *marker)
{
    parser->reader = (struct call_reader){.format = parser->format, .start = strlen(marker)};
    parser->stage = STAGE_CALL;
}

static bool read_bare_call_start(struct reply_parser *parser)
{
    if (!parser->reads_calls || parser->format != TOOL_FORMAT_LLAMA3_JSON) {
        parser->stage = STAGE_CONTENT;
        return true;
    }
    if (parser->call_count > 0)
        parser->consumed += strspn(unread(parser).bytes, REPLY_SPACE ";,");
    hold_space(parser);
    if (unread(parser).length == 0)
        return false;
    if (unread(parser).bytes[0] == '{')
        start_call(parser, "");
    else
        parser->stage = STAGE_CONTENT;
    return true;
}

static bool read_content(struct reply_parser *parser)
{
    if (!parser->reads_calls) {
        pass_on(parser, unread(parser).length);
        release_space(parser);
        return false;
    }
    if (!pass_on_until(parser, tool_format_marker(parser->format)))
        return false;
    start_call(parser, tool_format_marker(parser->format));
    return true;
}

static bool draw_id(enum tool_format format, struct buffer *id, struct error *err)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    uint8_t random[ID_LETTERS];
    if (RAND_bytes(random, sizeof random) != 1)
        return error_set(err, ERROR_SYSTEM, "cannot draw an id for a tool call");
    bool is_short = tool_format_is_mistral(format);
    buffer_append_string(id, is_short ? "" : "call_");
    for (size_t i = 0; i < (is_short ? MISTRAL_ID_LETTERS : ID_LETTERS); i++)
        buffer_append_byte(id, letters[random[i] % strlen(letters)]);
    return buffer_check(id, err);
}

static bool deliver_calls(struct reply_parser *parser, const struct buffer *calls)
{
    for (const char *name = calls->data; name < calls->data + calls->length;) {
        if (parser->call_count > 0 && !parser->parallel_calls)
            break;
        const char *arguments = name + strlen(name) + 1;
        SCOPED_BUFFER id = {0};
        if (!draw_id(parser->format, &id, &parser->error))
            return false;
        const struct reply_delta delta = {
            .kind = REPLY_DELTA_TOOL_CALL,
            .text = arguments,
            .length = strlen(arguments),
            .call_index = parser->call_count++,
            .call_id = id.data,
            .call_name = name,
        };
        parser->on_delta(parser->context, &delta);
        name = arguments + delta.length + 1;
    }
    return true;
}

static bool read_call(struct reply_parser *parser)
{
    enum scan_status status =
        call_reader_advance(&parser->reader, unread(parser), parser->is_final);
    if (status == SCAN_INCOMPLETE)
        return false;
    SCOPED_BUFFER calls = {0};
    if (status == SCAN_COMPLETE)
        parser->failed =
            !call_reader_extract(&parser->reader, unread(parser), &calls, &parser->error);

    if (parser->failed || calls.length == 0) {
        /* It is content after all, and another marker may stand within it. */
        parser->stage = STAGE_CONTENT;
        pass_on(parser, 1);
    } else {
        parser->failed = !deliver_calls(parser, &calls);
        parser->consumed += parser->reader.read;
        parser->drops_leading_space = !parser->has_content;
        parser->stage = STAGE_CALL_MAY_START;
    }
    return !parser->failed;
}

static bool read_pending(struct reply_parser *parser, struct error *err)
{
    static bool (*const readers[])(struct reply_parser *) = {
        [STAGE_OPENING] = read_opening,
        [STAGE_REASONING] = read_reasoning,
        [STAGE_CALL_MAY_START] = read_bare_call_start,
        [STAGE_CONTENT] = read_content,
        [STAGE_CALL] = read_call,
    };
    while (!parser->failed && readers[parser->stage](parser))
        continue;
    if (parser->consumed > 0)
        buffer_drop_front(&parser->pending, parser->consumed);
    parser->consumed = 0;
    if (parser->failed)
        *err = parser->error;
    return !parser->failed && buffer_check(&parser->pending, err) &&
           buffer_check(&parser->held_space, err);
}

bool reply_parser_feed(struct reply_parser *parser, const char *text, size_t length,
                       struct error *err)
{
    buffer_append(&parser->pending, text, length);
    return read_pending(parser, err);
}

bool reply_parser_finish(struct reply_parser *parser, struct error *err)
{
    parser->is_final = true;
    if (!read_pending(parser, err))
        return false;
    if (parser->stage != STAGE_REASONING && parser->call_count == 0)
        release_space(parser);
    return true;
}

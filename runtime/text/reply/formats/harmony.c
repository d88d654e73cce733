/* Harmony, of gpt-oss. A reply is a series of messages, and the prompt ends with the first one's
 * <|start|>assistant:
 *
 *   <|channel|>analysis<|message|>reasoning<|end|>
 *   <|start|>assistant<|channel|>final<|message|>content<|return|>
 *   <|start|>assistant<|channel|>commentary to=functions.f <|constrain|>json<|message|>{}<|call|>
 *
 * The recipient may also come before the channel. A marker counts only as its token: the same
 * letters in other tokens are text. */
#include <string.h>

#include "base/arithmetic.h"
#include "runtime/text/reply/formats/row.h"

#define RECIPIENT "to="
#define FUNCTIONS RECIPIENT "functions."

enum marker {
    START,
    CHANNEL,
    CONSTRAIN,
    MESSAGE,
    END,
    CALL,
    RETURN,
    NO_MARKER,
};

enum {
    MAX_WORD_BYTES = sizeof FUNCTIONS - 1 + MAX_FUNCTION_NAME_BYTES
};

static const char *spelling(enum marker marker)
{
    return harmony_row.other_markers[marker];
}

static bool is_written_by(const char *source)
{
    return strstr(source, spelling(CHANNEL)) && strstr(source, spelling(MESSAGE));
}

static bool is_due(const struct message_reading *message, enum marker marker)
{
    return message->markers_due.length > 0 && message->markers_due.data[0] == (char)marker;
}

/* Moves `at` on to where in the unread text a marker stands or may yet stand, or to `limit`. */
static enum marker find_next_marker(const struct reading *reading, size_t *at, size_t limit)
{
    struct span text = unread(reading);
    for (; *at < MIN(limit, text.length); ++*at) {
        for (enum marker marker = START; text.bytes[*at] == '<' && marker < NO_MARKER; marker++) {
            if (!is_due(&reading->message, marker) &&
                !(reading->message.markers_as_text & 1U << marker))
                continue;
            enum scan_status status = match_marker(span_from(text, *at), spelling(marker),
                                                   reading->is_final && !reading->must_call);
            if (status != SCAN_BROKEN)
                return status == SCAN_COMPLETE ? marker : NO_MARKER;
        }
    }
    return NO_MARKER;
}

static reading_stage read_header;

static bool read_body(struct reading *reading)
{
    struct delivery *delivery = &reading->delivery;
    enum reply_delta_kind kind = reading->message.kind;
    size_t at = 0;
    bool ends = find_next_marker(reading, &at, SIZE_MAX) != NO_MARKER;
    if (delivery->call_is_open) {
        deliver_arguments(delivery, &reading->reader, (struct span){unread(reading).bytes, at});
        reading->consumed += at;
    } else {
        pass_on(reading, kind, at);
    }
    if (!ends && !reading->is_final)
        return false;

    if (delivery->call_is_open)
        deliver_broken_close(delivery, &reading->reader);
    delivery_end_drafts(delivery, &reading->reader);
    if (kind == REPLY_DELTA_CONTENT)
        deliver_held_space(delivery, kind);
    buffer_truncate(&delivery->held_space, 0);
    return ends && move_to(reading, read_header);
}

static bool read_call(struct reading *reading)
{
    size_t length = reading->reader.read;
    bool is_final = find_next_marker(reading, &length, SIZE_MAX) != NO_MARKER || reading->is_final;
    enum scan_status status = advance_reader(reading, length, is_final);
    deliver_drafts(&reading->delivery, &reading->reader, status);
    bool is_cut = status == SCAN_INCOMPLETE;
    if (is_cut && !is_final)
        return false;
    if (status == SCAN_COMPLETE)
        delivery_cross_marker(&reading->delivery);
    if (status == SCAN_COMPLETE || reading->delivery.call_is_open || (is_cut && reading->must_call))
        reading->consumed += is_cut ? length : reading->reader.read;
    reading->message.kind = REPLY_DELTA_CONTENT;
    return move_to(reading, read_body);
}

static enum scan_status read_arguments(struct call_reader *reader)
{
    return read_json_arguments(reader, NULL, NULL);
}

/* A message to any other recipient, such as a built-in browser, is the text of its channel. */
static bool begin_body(struct reading *reading)
{
    struct message_reading *message = &reading->message;
    struct delivery *delivery = &reading->delivery;
    struct span recipient = {buffer_string(&message->recipient), message->recipient.length};
    bool is_call = reading->reads_calls && recipient.length > strlen(FUNCTIONS) &&
                   match_marker(recipient, FUNCTIONS, true) == SCAN_COMPLETE;
    delivery->drops_leading_space = false;
    if (message->kind == REPLY_DELTA_CONTENT && delivery->has_content)
        buffer_append_byte(&delivery->held_space, '\n');
    if (!is_call)
        return move_to(reading, read_body);
    if (begin_draft(&reading->reader, read_arguments) == SCAN_COMPLETE)
        buffer_append_string(&current_draft(&reading->reader)->name,
                             recipient.bytes + strlen(FUNCTIONS));
    return call_reader_check(&reading->reader, &reading->failure) && move_to(reading, read_call);
}

static void begin_message(struct message_reading *message)
{
    message->last_marker = NO_MARKER;
    message->has_channel = false;
    message->kind = REPLY_DELTA_CONTENT;
    buffer_truncate(&message->recipient, 0);
}

static bool cross_marker(struct reading *reading, enum marker marker)
{
    struct message_reading *message = &reading->message;
    reading->consumed += strlen(spelling(marker));
    if (is_due(message, marker))
        buffer_drop_front(&message->markers_due, 1);
    if (marker == START || marker >= END)
        begin_message(message);
    message->last_marker = marker < MESSAGE ? marker : NO_MARKER;
    return marker != MESSAGE || begin_body(reading);
}

/* Returns whether the word is part of the header. */
static bool note_word(struct message_reading *message, struct span word)
{
    enum marker before = message->last_marker;
    message->last_marker = NO_MARKER;
    if (match_marker(word, RECIPIENT, true) == SCAN_COMPLETE && word.length <= MAX_WORD_BYTES) {
        buffer_truncate(&message->recipient, 0);
        buffer_append(&message->recipient, word.bytes, word.length);
        return true;
    }
    if (before == CHANNEL) {
        message->has_channel = true;
        message->kind = span_is(word, "analysis") ? REPLY_DELTA_REASONING : REPLY_DELTA_CONTENT;
    }
    if (before != NO_MARKER)
        return word.length > 0 && word.length <= MAX_WORD_BYTES;
    return message->has_channel && (span_is(word, "json") || span_is(word, "code"));
}

/* Text that is no part of a header is taken for the body, whose marker the model has left out. */
static bool read_header(struct reading *reading)
{
    reading->consumed += span_count(unread(reading), REPLY_SPACE);
    struct span text = unread(reading);
    size_t at = 0;
    enum marker marker = find_next_marker(reading, &at, 1);
    if (at == 0)
        return marker != NO_MARKER && cross_marker(reading, marker);

    size_t length = 0;
    while (length < text.length && length <= MAX_WORD_BYTES && (uint8_t)text.bytes[length] > ' ' &&
           text.bytes[length] != '<')
        length++;
    if (length == text.length && (!reading->is_final || reading->must_call))
        return false;
    if (!note_word(&reading->message, (struct span){text.bytes, length}))
        return begin_body(reading);
    reading->consumed += length;
    return true;
}

static bool read_reply(struct reading *reading)
{
    begin_message(&reading->message);
    return move_to(reading, read_header);
}

static bool read_answer(struct reading *reading)
{
    begin_message(&reading->message);
    return move_to(reading, read_body);
}

static struct grammar_part spell_marker(struct grammar_builder *builder, enum marker marker)
{
    return grammar_marker(builder, spelling(marker));
}

static struct grammar_part spell_channel(struct grammar_builder *builder, const char *channel)
{
    return GRAMMAR_SEQUENCE(builder, spell_marker(builder, CHANNEL), spell_text(builder, channel));
}

/* The reply's EOS stands for <|call|>, and so it has one call at most. */
static struct grammar_part spell_function(struct grammar_builder *builder,
                                          const struct function *function)
{
    struct grammar_part channel = spell_channel(builder, "commentary");
    struct grammar_part recipient = GRAMMAR_SEQUENCE(builder, spell_text(builder, " " FUNCTIONS),
                                                     spell_text(builder, function->name));
    struct grammar_part constrain =
        GRAMMAR_SEQUENCE(builder, spell_optional(builder, spell_text(builder, " ")),
                         spell_marker(builder, CONSTRAIN));
    struct grammar_part type = GRAMMAR_SEQUENCE(
        builder, GRAMMAR_ALTERNATIVES(builder, constrain, spell_text(builder, " ")),
        spell_text(builder, "json"));
    return GRAMMAR_SEQUENCE(builder,
                            GRAMMAR_ALTERNATIVES(builder,
                                                 GRAMMAR_SEQUENCE(builder, channel, recipient),
                                                 GRAMMAR_SEQUENCE(builder, recipient, channel)),
                            spell_optional(builder, type), spell_marker(builder, MESSAGE),
                            grammar_json_schema(builder, function->schema));
}

/* The rest of a message of any text, and the start of the next. */
static struct grammar_part spell_text_to_next(struct grammar_builder *builder)
{
    return GRAMMAR_SEQUENCE(builder, grammar_text_through(builder, spelling(END)),
                            spell_marker(builder, START), spell_text(builder, "assistant"));
}

static struct grammar_part spell_message(struct grammar_builder *builder, const char *channel,
                                         struct grammar_part body)
{
    return GRAMMAR_SEQUENCE(builder, spell_channel(builder, channel),
                            spell_marker(builder, MESSAGE), body);
}

static struct grammar_part spell_reply(struct grammar_builder *builder,
                                       const struct reply_shape *shape)
{
    struct grammar_part nothing = grammar_alternatives(builder, NULL, 0);
    struct grammar_part call = shape->function ? *shape->function : nothing;
    struct grammar_part content = shape->content ? *shape->content : nothing;
    struct grammar_part to_next = spell_text_to_next(builder);
    if (!shape->may_reason) /* The prompt ends within the answer. */
        return GRAMMAR_ALTERNATIVES(builder, content, GRAMMAR_SEQUENCE(builder, to_next, call));
    if (shape->has_free_text)
        call = GRAMMAR_SEQUENCE(
            builder, spell_optional(builder, spell_message(builder, "commentary", to_next)), call);
    return GRAMMAR_SEQUENCE(
        builder, spell_optional(builder, spell_message(builder, "analysis", to_next)),
        GRAMMAR_ALTERNATIVES(builder, call, spell_message(builder, "final", content)));
}

const struct tool_format_row harmony_row = {
    .name = "openai",
    .is_written_by = is_written_by,
    .other_markers =
        {
            [START] = "<|start|>",
            [CHANNEL] = "<|channel|>",
            [CONSTRAIN] = "<|constrain|>",
            [MESSAGE] = "<|message|>",
            [END] = "<|end|>",
            [CALL] = "<|call|>",
            [RETURN] = "<|return|>",
        },
    .turn_end = "<|call|>",
    .has_bare_names = true,
    .spell_function = spell_function,
    .read_reply = read_reply,
    .read_answer = read_answer,
    .spell_reply = spell_reply,
};

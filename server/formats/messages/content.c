#include "server/formats/messages/content.h"

#include <string.h>

#include "server/formats/messages/state.h"

struct content_reader {
    struct transcript *transcript;
    size_t last_user_index;
    const json_t *effort;
};

static bool has_type(const struct place *block, const char *type)
{
    return json_string_is(json_member(block->value, "type"), type);
}

static bool starts_with(const json_t *string, const char *prefix)
{
    return string && strncmp(json_string_value(string), prefix, strlen(prefix)) == 0;
}

/* Content is a list of blocks, or a string that stands for one of text. */
static void read_blocks(struct transcript *transcript, const struct place *content,
                        element_reader *read_block)
{
    if (json_is_string(content->value))
        transcript_add_text(transcript, content->value);
    else if (json_is_array(content->value))
        place_read_list(content, read_block, transcript);
    else
        place_refuse(content, ERROR_INVALID, "must be a string or a list of blocks");
}

static void read_text(void *transcript, const struct place *block)
{
    if (has_type(block, "text"))
        transcript_add_text(transcript, place_required(block, "text", JSON_STRING));
    else if (has_type(block, "image") && transcript_is_in(transcript, "tool"))
        transcript_add_image(transcript);
    else
        place_refuse_type(block, "only text is supported here");
}

static void read_heading(struct transcript *transcript, const struct place *block,
                         const char *subtitle_key)
{
    struct place citations = place_member(block, "citations");
    if (json_is_true(place_optional(&citations, "enabled", JSON_TRUE)))
        place_refuse(&citations, ERROR_UNSUPPORTED, "is not supported");
    transcript_add_text(transcript, place_optional(block, "title", JSON_STRING));
    transcript_add_text(transcript, place_optional(block, subtitle_key, JSON_STRING));
}

static void read_document(struct transcript *transcript, const struct place *block)
{
    read_heading(transcript, block, "context");
    struct place source = place_member(block, "source");
    struct place content = place_member(&source, "content");
    if (has_type(&source, "text"))
        transcript_add_text(transcript, place_required(&source, "data", JSON_STRING));
    else if (has_type(&source, "content"))
        read_blocks(transcript, &content, read_text);
    else if (transcript_is_in(transcript, "tool"))
        transcript_add_file(transcript);
    else
        place_refuse_type(&source, "only text is supported");
}

/* What a user or a tool gives the model to read. */
static void read_material(struct transcript *transcript, const struct place *block)
{
    if (has_type(block, "document")) {
        read_document(transcript, block);
    } else if (has_type(block, "search_result")) {
        struct place content = place_member(block, "content");
        read_heading(transcript, block, "source");
        read_blocks(transcript, &content, read_text);
    } else {
        read_text(transcript, block);
    }
}

/* The tool itself is in `tools`, all of which the model sees. */
static void announce_tool(struct transcript *transcript, const json_t *name)
{
    if (name)
        transcript_add_note(transcript, "[You can call the tool %s.]", json_string_value(name));
}

static void read_result_block(void *transcript, const struct place *block)
{
    if (has_type(block, "tool_reference"))
        announce_tool(transcript, place_required(block, "tool_name", JSON_STRING));
    else
        read_material(transcript, block);
}

static void read_result(struct transcript *transcript, const struct place *block)
{
    transcript_start_result(transcript, place_required(block, "tool_use_id", JSON_STRING), block);
    struct place status = place_member(block, "status");
    if (json_string_is(status.value, "running"))
        place_refuse(&status, ERROR_UNSUPPORTED, "must be completed or failed");
    if (json_is_true(place_optional(block, "is_error", JSON_TRUE)) ||
        json_string_is(status.value, "failed"))
        transcript_add_note(transcript, "[The tool failed.]");
    struct place content = place_member(block, "content");
    if (content.value)
        read_blocks(transcript, &content, read_result_block);
}

/* A chat has a message for each result, so these blocks may make several. */
static void read_user_block(void *transcript, const struct place *block)
{
    if (has_type(block, "tool_result")) {
        read_result(transcript, block);
        return;
    }
    if (block->index == 0 || !transcript_is_in(transcript, "user"))
        transcript_start_message(transcript, "user", block);
    read_material(transcript, block);
}

static void read_thinking(struct transcript *transcript, const struct place *block)
{
    const json_t *text = place_required(block, "thinking", JSON_STRING);
    const json_t *signature = place_optional(block, "signature", JSON_STRING);
    size_t skipped = 0;
    if (json_string_length(text) == 0 && starts_with(signature, SIGNATURE_PREFIX)) {
        text = signature;
        skipped = strlen(SIGNATURE_PREFIX);
    }
    if (text)
        transcript_add_reasoning(transcript, json_string_value(text) + skipped,
                                 json_string_length(text) - skipped);
}

static void read_assistant_block(void *transcript, const struct place *block)
{
    if (has_type(block, "tool_use")) {
        const json_t *id = place_required(block, "id", JSON_STRING);
        const json_t *name = place_required(block, "name", JSON_STRING);
        transcript_add_call(transcript, id, name, place_required(block, "input", JSON_OBJECT));
    } else if (has_type(block, "thinking")) {
        read_thinking(transcript, block);
    } else if (!has_type(block, "redacted_thinking")) { /* Only its provider can read that. */
        read_text(transcript, block);
    }
}

static void read_system_block(void *transcript, const struct place *block)
{
    if (!has_type(block, "tool_addition")) {
        read_text(transcript, block);
        return;
    }
    struct place tool = place_member(block, "tool");
    if (!has_type(&tool, "tool_reference"))
        place_refuse_type(&tool, "define it in tools, and send a tool_reference");
    announce_tool(transcript, place_required(&tool, "name", JSON_STRING));
}

static void read_system_message(struct content_reader *reader, const struct place *message)
{
    struct place settings = place_member(message, "output_config");
    const json_t *effort = place_optional(&settings, "effort", JSON_STRING);
    if (effort)
        reader->effort = effort;
    struct place content = place_member(message, "content");
    bool is_cleared =
        json_string_is(json_member(message->value, "clear_at"), "next_user_message") &&
        message->index < reader->last_user_index;
    if (is_cleared || (settings.value && !content.value))
        return;
    transcript_start_message(reader->transcript, "system", message);
    read_blocks(reader->transcript, &content, read_system_block);
}

static void read_message(void *context, const struct place *message)
{
    struct content_reader *reader = context;
    struct transcript *transcript = reader->transcript;
    struct place role = place_member(message, "role");
    struct place content = place_member(message, "content");
    if (json_string_is(role.value, "user")) {
        if (json_array_size(content.value) == 0)
            transcript_start_message(transcript, "user", message);
        read_blocks(transcript, &content, read_user_block);
    } else if (json_string_is(role.value, "assistant")) {
        if (!transcript_is_in(transcript, "assistant")) /* Several in a row are one turn. */
            transcript_start_message(transcript, "assistant", message);
        read_blocks(transcript, &content, read_assistant_block);
    } else if (json_string_is(role.value, "system")) {
        read_system_message(reader, message);
    } else {
        place_refuse(&role, ERROR_INVALID, "must be user, assistant or system");
    }
}

/* Claude Code opens its instructions with a line for its provider's accounts. It differs between
 * conversations, so none of them could reuse another's prefix. */
static void add_instructions(struct transcript *transcript, const json_t *text,
                             const struct place *origin)
{
    const char *start = json_string_value(text);
    size_t length = json_string_length(text);
    size_t skipped = 0;
    if (starts_with(text, "x-anthropic-billing-header:")) {
        const char *line_end = memchr(start, '\n', length);
        skipped = line_end ? (size_t)(line_end + 1 - start) : length;
    }
    if (skipped == length)
        return;
    if (!transcript->role)
        transcript_start_message(transcript, "system", origin);
    transcript_add_bytes(transcript, start + skipped, length - skipped);
}

static void read_instruction_block(void *transcript, const struct place *block)
{
    if (!has_type(block, "text"))
        place_refuse_type(block, "only text is supported here");
    add_instructions(transcript, place_required(block, "text", JSON_STRING), block->parent);
}

static size_t last_user_index(const json_t *messages)
{
    size_t last = 0;
    for (size_t i = 0; i < json_array_size(messages); i++) {
        if (json_string_is(json_member(json_array_get(messages, i), "role"), "user"))
            last = i;
    }
    return last;
}

void messages_read_content(struct transcript *transcript, const struct fields *fields,
                           const json_t **effort)
{
    struct place system = place_of_field(fields, "system");
    if (json_is_string(system.value))
        add_instructions(transcript, system.value, &system);
    else if (system.value)
        read_blocks(transcript, &system, read_instruction_block);

    struct place messages = place_of_field(fields, "messages");
    struct content_reader reader = {transcript, last_user_index(messages.value), *effort};
    if (place_expect(&messages, JSON_ARRAY) && json_array_size(messages.value) == 0)
        place_refuse(&messages, ERROR_INVALID, "must have at least one message");
    place_read_list(&messages, read_message, &reader);
    *effort = reader.effort;

    /* A last message of the assistant's is how its reply begins. */
    if (transcript_is_in(transcript, "assistant") && transcript->parts && !transcript->calls)
        transcript_set(transcript, "continue_final_message", "messages", json_true());
}

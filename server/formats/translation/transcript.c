#include "server/formats/translation/transcript.h"

#include <string.h>

#include "server/api/readers/chat_fields.h"
#include "server/api/readers/conversation.h"

static bool is_ok(const struct transcript *transcript)
{
    return !api_error_is_set(transcript->failure);
}

static void check_memory(struct transcript *transcript, bool had_enough)
{
    if (!had_enough && is_ok(transcript))
        error_out_of_memory(&transcript->failure->error);
}

/* Takes `value`. */
static void append(struct transcript *transcript, json_t **list, json_t *value)
{
    if (!*list)
        *list = json_array();
    check_memory(transcript, json_array_append_new(*list, value) == 0);
}

static json_t *string_of(struct transcript *transcript, const struct buffer *text)
{
    json_t *string = json_stringn_nocheck(buffer_string(text), text->length);
    check_memory(transcript, string && !text->failed);
    return string;
}

struct transcript transcript_begin(const struct fields *fields, const char *messages_field,
                                   const char *schema_key)
{
    struct transcript transcript = {
        .failure = fields->failure,
        .origins = {.schema_key = schema_key},
        .body = json_object(),
        .messages = json_array(),
        .tools = json_array(),
    };
    check_memory(&transcript, json_object_update(transcript.body, (json_t *)fields->body) == 0);
    transcript_set(&transcript, "messages", messages_field, json_incref(transcript.messages));
    transcript_set(&transcript, "tools", "tools", json_incref(transcript.tools));
    return transcript;
}

static void drop_message(struct transcript *transcript)
{
    json_decref(MOVE(transcript->parts));
    json_decref(MOVE(transcript->calls));
    buffer_release(&transcript->reasoning);
    transcript->role = NULL;
    transcript->answered_call = NULL;
}

void transcript_release(struct transcript *transcript)
{
    drop_message(transcript);
    origins_release(&transcript->origins);
    json_decref(transcript->body);
    json_decref(transcript->messages);
    json_decref(transcript->tools);
}

void transcript_set(struct transcript *transcript, const char *field, const char *origin,
                    json_t *value)
{
    if (strcmp(field, origin) != 0)
        origins_note_field(&transcript->origins, field, origin);
    check_memory(transcript, json_object_set_new(transcript->body, field, value) == 0);
}

void transcript_set_schema(struct transcript *transcript, const char *origin, const json_t *schema)
{
    transcript_set(transcript, "response_format", origin,
                   json_pack("{ss s{sO}}", "type", "json_schema", "json_schema", "schema", schema));
}

/* One text is a plain string, which takes a fraction of a part's memory. The caller owns it. */
static json_t *content_of(json_t *parts)
{
    if (!parts)
        return json_string("");
    json_t *text = json_member(json_array_get(parts, 0), "text");
    return json_incref(text && json_array_size(parts) == 1 ? text : parts);
}

static void end_message(struct transcript *transcript)
{
    if (!transcript->role)
        return;
    SCOPED_JSON *reasoning = NULL;
    if (transcript->reasoning.length > 0 || transcript->reasoning.failed)
        reasoning = string_of(transcript, &transcript->reasoning);
    SCOPED_JSON *content = content_of(transcript->parts);
    append(transcript, &transcript->messages,
           json_pack("{ss sO* sO sO* sO*}", "role", transcript->role, "tool_call_id",
                     transcript->answered_call, "content", content, "reasoning_content", reasoning,
                     "tool_calls", transcript->calls));
    drop_message(transcript);
}

void transcript_start_message(struct transcript *transcript, const char *role,
                              const struct place *origin)
{
    end_message(transcript);
    transcript->role = role;
    check_memory(transcript, origins_note_element(&transcript->origins, "messages",
                                                  json_array_size(transcript->messages), origin));
}

void transcript_start_result(struct transcript *transcript, const json_t *call_id,
                             const struct place *origin)
{
    transcript_start_message(transcript, "tool", origin);
    transcript->answered_call = call_id;
}

bool transcript_is_in(const struct transcript *transcript, const char *role)
{
    return transcript->role && strcmp(transcript->role, role) == 0;
}

void transcript_add_text(struct transcript *transcript, const json_t *text)
{
    if (text)
        append(transcript, &transcript->parts, json_pack("{ss sO}", "type", "text", "text", text));
}

void transcript_add_bytes(struct transcript *transcript, const char *text, size_t length)
{
    append(transcript, &transcript->parts,
           json_pack("{ss ss%}", "type", "text", "text", text, length));
}

void transcript_add_reasoning(struct transcript *transcript, const char *text, size_t length)
{
    if (length == 0)
        return;
    if (transcript->reasoning.length > 0)
        buffer_append_byte(&transcript->reasoning, '\n');
    buffer_append(&transcript->reasoning, text, length);
}

void transcript_add_call(struct transcript *transcript, const json_t *id, const json_t *name,
                         const json_t *arguments)
{
    if (id && name && arguments)
        append(transcript, &transcript->calls,
               json_pack("{sO ss s{sO sO}}", "id", id, "type", "function", "function", "name", name,
                         "arguments", arguments));
}

void transcript_add_note(struct transcript *transcript, const char *format, ...)
{
    SCOPED_BUFFER text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    SCOPED_JSON *note = string_of(transcript, &text);
    transcript_add_text(transcript, note);
}

void transcript_add_image(struct transcript *transcript)
{
    append(transcript, &transcript->parts,
           json_pack("{ss s{ss}}", "type", "image_url", "image_url", "url", ""));
}

void transcript_add_file(struct transcript *transcript)
{
    transcript_add_note(transcript,
                        "[A file is left out here, because this model cannot read files.]");
}

static void begin_paragraph(struct buffer *text)
{
    if (text->length > 0)
        buffer_append_string(text, "\n\n");
}

static void add_paragraph(struct buffer *text, const json_t *string)
{
    if (json_string_length(string) == 0)
        return;
    begin_paragraph(text);
    buffer_append(text, json_string_value(string), json_string_length(string));
}

static json_t *describe(struct transcript *transcript, const struct tool_offer *offer)
{
    if (!offer->preface && !offer->detail)
        return json_incref((json_t *)offer->description);
    SCOPED_BUFFER text = {0};
    add_paragraph(&text, offer->preface);
    add_paragraph(&text, offer->description);
    if (offer->detail) {
        begin_paragraph(&text);
        buffer_printf(&text, "%s: ", offer->detail_label);
        json_write_value(&text, offer->detail);
    }
    return string_of(transcript, &text);
}

void transcript_add_tool(struct transcript *transcript, const struct tool_offer *offer,
                         const struct place *origin)
{
    if (!is_ok(transcript))
        return;
    SCOPED_JSON *description = describe(transcript, offer);
    check_memory(transcript, origins_note_element(&transcript->origins, "tools",
                                                  json_array_size(transcript->tools), origin));
    append(transcript, &transcript->tools,
           json_pack("{ss s{sO sO* sO* sO*}}", "type", "function", "function", "name", offer->name,
                     "description", description, "parameters", offer->parameters, "strict",
                     offer->strict));
}

bool transcript_read(struct transcript *transcript, struct generation_request *request,
                     const struct served_model *model)
{
    end_message(transcript);
    if (!is_ok(transcript))
        return false;
    if (conversation_read(request, model, &(struct fields){transcript->body, transcript->failure}))
        return true;
    origins_explain(&transcript->origins, transcript->failure);
    return false;
}

bool transcript_count(struct transcript *transcript, const struct served_model *model,
                      size_t *token_count)
{
    end_message(transcript);
    if (!is_ok(transcript))
        return false;
    struct chat_prompt prompt = {0};
    struct fields fields = {transcript->body, transcript->failure};
    bool rendered = chat_fields_render(model, &fields, 0, &prompt);
    *token_count = prompt.tokens.count;
    token_list_release(&prompt.tokens);
    if (!rendered)
        origins_explain(&transcript->origins, transcript->failure);
    return rendered;
}

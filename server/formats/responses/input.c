#include "server/formats/responses/input.h"

#include "base/arithmetic.h"
#include "server/formats/responses/tools.h"

struct input_reader {
    struct transcript *transcript;
    struct namespaces *namespaces;
};

static void read_part(void *transcript, const struct place *part)
{
    const json_t *type = json_member(part->value, "type");
    bool in_result = transcript_is_in(transcript, "tool");
    if (json_string_is(type, "input_text") || json_string_is(type, "output_text") ||
        json_string_is(type, "text"))
        transcript_add_text(transcript, place_required(part, "text", JSON_STRING));
    else if (json_string_is(type, "refusal"))
        transcript_add_text(transcript, place_required(part, "refusal", JSON_STRING));
    else if (in_result && json_string_is(type, "input_image"))
        transcript_add_image(transcript);
    else if (in_result &&
             (json_string_is(type, "input_file") || json_string_is(type, "input_audio")))
        transcript_add_file(transcript);
    else
        place_refuse_type(part, "only text is supported");
}

static void read_content(struct transcript *transcript, const struct place *item, const char *key)
{
    struct place content = place_member(item, key);
    if (json_is_string(content.value))
        transcript_add_text(transcript, content.value);
    else if (json_is_array(content.value))
        place_read_list(&content, read_part, transcript);
    else
        place_refuse(&content, ERROR_INVALID, "must be a string or a list of parts");
}

/* One turn of the assistant's is several items: reasoning, then text, then calls. Text ends it,
 * unless it has calls, which their results must follow. */
static void continue_turn(struct transcript *transcript, const struct place *item, bool is_call)
{
    bool is_over = transcript->parts && !transcript->calls && !is_call;
    if (is_over || !transcript_is_in(transcript, "assistant"))
        transcript_start_message(transcript, "assistant", item);
}

static void read_message(const struct input_reader *reader, const struct place *item)
{
    struct place role = place_member(item, "role");
    if (json_string_is(role.value, "assistant"))
        continue_turn(reader->transcript, item, false);
    else if (json_string_is(role.value, "user") || json_string_is(role.value, "system") ||
             json_string_is(role.value, "developer"))
        transcript_start_message(reader->transcript, json_string_value(role.value), item);
    else
        place_refuse(&role, ERROR_INVALID, "must be system, developer, user or assistant");
    read_content(reader->transcript, item, "content");
}

static void read_thought(void *transcript, const struct place *part)
{
    const json_t *text = place_required(part, "text", JSON_STRING);
    transcript_add_reasoning(transcript, json_string_value(text), json_string_length(text));
}

/* Another provider's has a summary at most, beside `encrypted_content` that only it can read. */
static void read_reasoning(const struct input_reader *reader, const struct place *item)
{
    bool has_content = json_array_size(place_optional(item, "content", JSON_ARRAY)) > 0;
    struct place parts = place_member(item, has_content ? "content" : "summary");
    if (!parts.value || (json_is_array(parts.value) && json_array_size(parts.value) == 0))
        return;
    continue_turn(reader->transcript, item, false);
    place_read_list(&parts, read_thought, reader->transcript);
}

static void read_call(const struct input_reader *reader, const struct place *item)
{
    const json_t *id = place_required(item, "call_id", JSON_STRING);
    const json_t *name = place_required(item, "name", JSON_STRING);
    const json_t *namespace = place_optional(item, "namespace", JSON_STRING);
    const json_t *arguments = place_required(item, "arguments", JSON_STRING);
    SCOPED_JSON *full_name = namespaces_join(namespace, name, item->failure);
    continue_turn(reader->transcript, item, true);
    transcript_add_call(reader->transcript, id, full_name, arguments);
}

static void read_result(const struct input_reader *reader, const struct place *item)
{
    transcript_start_result(reader->transcript, place_optional(item, "call_id", JSON_STRING), item);
    read_content(reader->transcript, item, "output");
}

static void read_more_tools(const struct input_reader *reader, const struct place *item)
{
    struct place tools = place_member(item, "tools");
    responses_read_tools(reader->transcript, reader->namespaces, &tools, NULL);
}

static void refuse_reference(const struct input_reader *reader, const struct place *item)
{
    (void)reader;
    place_refuse(item, ERROR_UNSUPPORTED,
                 "refers to a stored item, but this server stores nothing; send the item itself");
}

static void read_item(void *reader, const struct place *item)
{
    static const struct {
        const char *type;
        void (*read)(const struct input_reader *reader, const struct place *item);
    } kinds[] = {
        {"message", read_message},
        {"reasoning", read_reasoning},
        {"function_call", read_call},
        {"function_call_output", read_result},
        {"additional_tools", read_more_tools},
        {"item_reference", refuse_reference},
    };
    const json_t *type = json_member(item->value, "type");
    if (!type) {
        bool is_reference = json_member(item->value, "id") && !json_member(item->value, "role");
        (is_reference ? refuse_reference : read_message)(reader, item);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (json_string_is(type, kinds[i].type)) {
            kinds[i].read(reader, item);
            return;
        }
    }
    place_refuse_type(item, "only messages, reasoning, function calls and their outputs are "
                            "supported");
}

void responses_read_input(struct transcript *transcript, struct namespaces *namespaces,
                          const struct fields *fields)
{
    struct place instructions = place_of_field(fields, "instructions");
    if (instructions.value && place_expect(&instructions, JSON_STRING) &&
        json_string_length(instructions.value) > 0) {
        transcript_start_message(transcript, "system", &instructions);
        transcript_add_text(transcript, instructions.value);
    }

    struct place input = place_of_field(fields, "input");
    if (json_is_string(input.value)) {
        transcript_start_message(transcript, "user", &input);
        transcript_add_text(transcript, input.value);
    } else if (json_is_array(input.value)) {
        place_read_list(&input, read_item, &(struct input_reader){transcript, namespaces});
    } else if (input.value || !transcript->role) {
        place_refuse(&input, ERROR_INVALID, "must be a string or a list of items");
    }
}

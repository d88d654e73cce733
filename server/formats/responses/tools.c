#include "server/formats/responses/tools.h"

#include <string.h>

#include "base/arithmetic.h"

struct tool_reader {
    struct transcript *transcript;
    struct namespaces *namespaces;
    json_t *offered;
    const json_t *namespace; /* While its functions are read. */
    const json_t *preface;   /* Its description, which the first of them carries. */
};

/* These would run at the provider. Clients send some by default, so they are left out, not
 * refused. A type may have a suffix, such as _preview or a date. */
static bool is_hosted(const json_t *type)
{
    static const char *const hosted[] = {
        "code_interpreter", "file_search", "image_generation", "mcp", "tool_search", "web_search",
    };
    for (size_t i = 0; type && i < COUNT_OF(hosted); i++) {
        if (strncmp(json_string_value(type), hosted[i], strlen(hosted[i])) == 0)
            return true;
    }
    return false;
}

static void read_function(void *context, const struct place *tool)
{
    struct tool_reader *reader = context;
    if (!json_string_is(json_member(tool->value, "type"), "function"))
        place_refuse_type(tool, "only function tools can be called");
    const json_t *name = place_required(tool, "name", JSON_STRING);
    SCOPED_JSON *full_name = namespaces_add(reader->namespaces, reader->namespace, name, tool);
    struct tool_offer offer = {.name = full_name, .preface = MOVE(reader->preface)};
    offer.description = place_optional(tool, "description", JSON_STRING);
    offer.parameters = place_optional(tool, "parameters", JSON_OBJECT);
    offer.strict = place_optional(tool, "strict", JSON_TRUE);
    offer.detail_label = "The schema of its result";
    offer.detail = place_optional(tool, "output_schema", JSON_OBJECT);
    transcript_add_tool(reader->transcript, &offer, tool);
}

static void read_namespace(struct tool_reader reader, const struct place *tool)
{
    reader.namespace = place_required(tool, "name", JSON_STRING);
    reader.preface = place_optional(tool, "description", JSON_STRING);
    struct place functions = place_member(tool, "tools");
    if (place_expect(&functions, JSON_ARRAY))
        place_read_list(&functions, read_function, &reader);
}

static void read_tool(void *context, const struct place *tool)
{
    struct tool_reader *reader = context;
    const json_t *type = place_required(tool, "type", JSON_STRING);
    if (is_hosted(type))
        return;
    if (json_string_is(type, "namespace"))
        read_namespace(*reader, tool);
    else
        read_function(reader, tool);
    if (place_ok(tool) && reader->offered &&
        json_array_append(reader->offered, (json_t *)tool->value) != 0)
        error_out_of_memory(&tool->failure->error);
}

void responses_read_tools(struct transcript *transcript, struct namespaces *namespaces,
                          const struct place *tools, json_t *offered)
{
    struct tool_reader reader = {transcript, namespaces, .offered = offered};
    place_read_list(tools, read_tool, &reader);
}

/* A function as a chat names it. NULL after any failure. */
static json_t *read_named(const struct namespaces *namespaces, const struct place *choice)
{
    if (!json_string_is(json_member(choice->value, "type"), "function"))
        place_refuse_type(choice, "only function tools can be called");
    const json_t *name = place_required(choice, "name", JSON_STRING);
    const json_t *namespace = place_optional(choice, "namespace", JSON_STRING);
    if (!place_ok(choice))
        return NULL;
    const json_t *function =
        namespace ? NULL : namespaces_resolve(namespaces, json_string_value(name));
    if (function) {
        name = json_member(function, "name");
        namespace = json_member(function, "namespace");
    }
    return json_pack("{ss s{so}}", "type", "function", "function", "name",
                     namespaces_join(namespace, name, choice->failure));
}

struct allowed_reader {
    const struct namespaces *namespaces;
    json_t *allowed;
};

static void read_allowed_tool(void *context, const struct place *tool)
{
    const struct allowed_reader *reader = context;
    if (is_hosted(place_required(tool, "type", JSON_STRING)))
        return;
    if (json_array_append_new(reader->allowed, read_named(reader->namespaces, tool)) != 0 &&
        place_ok(tool))
        error_out_of_memory(&tool->failure->error);
}

static json_t *read_allowed(const struct namespaces *namespaces, const struct place *choice)
{
    struct place mode = place_member(choice, "mode");
    if (!json_string_is(mode.value, "auto") && !json_string_is(mode.value, "required"))
        place_refuse(&mode, ERROR_INVALID, "must be auto or required");
    SCOPED_JSON *allowed = json_array();
    struct place tools = place_member(choice, "tools");
    if (place_expect(&tools, JSON_ARRAY))
        place_read_list(&tools, read_allowed_tool, &(struct allowed_reader){namespaces, allowed});
    return json_pack("{ss s{sO sO}}", "type", "allowed_tools", "allowed_tools", "mode", mode.value,
                     "tools", allowed);
}

void responses_read_tool_choice(struct transcript *transcript, const struct namespaces *namespaces,
                                const struct place *choice)
{
    if (!json_is_object(choice->value))
        return; /* The words are a chat's. */
    bool is_list = json_string_is(json_member(choice->value, "type"), "allowed_tools");
    transcript_set(transcript, "tool_choice", "tool_choice",
                   is_list ? read_allowed(namespaces, choice) : read_named(namespaces, choice));
}

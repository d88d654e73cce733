#include "runtime/text/template/sources.h"

#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/scoped.h"
#include "base/utf8.h"

enum {
    MAX_TEMPLATE_BYTES = 1 << 20
};

static bool read_template_file(const char *path, struct buffer *source, struct error *err)
{
    if (!file_read(path, MAX_TEMPLATE_BYTES, source, err))
        return false;
    buffer_drop_front(source, utf8_mark_length(source->data, source->length));
    return true;
}

static bool read_override(const char *override, struct buffer *source, struct error *err)
{
    if (file_exists(override)) {
        if (!read_template_file(override, source, err))
            return false;
        return source->length > 0 ||
               error_set(err, ERROR_INVALID, "--chat-template: %s is empty", override);
    }
    if (!strstr(override, "{{") && !strstr(override, "{%"))
        return error_set(err, ERROR_INVALID, "--chat-template: there is no file %s", override);
    buffer_append_string(source, override);
    return buffer_check(source, err);
}

static bool read_jinja(const char *folder, const char *name, struct buffer *source,
                       struct error *err)
{
    SCOPED_MEMORY char *path = path_join(folder, name, err);
    return path && (!file_exists(path) || read_template_file(path, source, err));
}

/* `setting` is one template, or a list of {"name", "template"}. */
static void take_named(const json_t *setting, const char *name, struct buffer *source)
{
    const json_t *found = strcmp(name, "default") == 0 ? setting : NULL;
    for (size_t i = 0; i < json_array_size(setting); i++) {
        if (json_string_is(json_member(json_array_get(setting, i), "name"), name))
            found = json_member(json_array_get(setting, i), "template");
    }
    if (json_is_string(found) && source->length == 0)
        buffer_append(source, json_string_value(found), json_string_length(found));
}

static bool read_json(const char *folder, const char *name, struct buffer *usual,
                      struct buffer *for_tools, struct error *err)
{
    SCOPED_JSON *settings = NULL;
    if (!json_parse_optional_file(folder, name, &settings, err))
        return false;
    take_named(json_member(settings, "chat_template"), "default", usual);
    take_named(json_member(settings, "chat_template"), "tool_use", for_tools);
    return buffer_check(usual, err) && buffer_check(for_tools, err);
}

bool template_sources_read(const char *folder, const char *override, struct buffer *usual,
                           struct buffer *for_tools, struct error *err)
{
    if (override)
        return read_override(override, usual, err);
    if (!read_jinja(folder, "chat_template.jinja", usual, err) ||
        !read_jinja(folder, "additional_chat_templates/tool_use.jinja", for_tools, err))
        return false;
    if (usual->length == 0 && !read_json(folder, "tokenizer_config.json", usual, for_tools, err))
        return false;
    /* A multimodal model may keep it with its processor. */
    if (usual->length == 0 && !read_json(folder, "chat_template.json", usual, for_tools, err))
        return false;
    return usual->length > 0 ||
           error_set(err, ERROR_NOT_FOUND,
                     "the model has no chat template; give one with --chat-template");
}

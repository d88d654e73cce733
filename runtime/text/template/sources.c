#include "runtime/text/template/sources.h"

#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/scoped.h"
#include "base/utf8.h"

enum {
    MAX_TEMPLATE_BYTES = 1 << 20,
    MAX_SETTINGS_BYTES = 16 << 20, /* A tokenizer_config.json may list thousands of tokens. */
};

static bool read_text(const char *path, size_t max_bytes, struct buffer *source, struct error *err)
{
    if (!file_read(path, max_bytes, source, err))
        return false;
    buffer_drop_front(source, utf8_mark_length(source->data, source->length));
    return true;
}

static bool read_jinja(const char *folder, const char *name, struct buffer *source,
                       struct error *err)
{
    SCOPED_MEMORY char *path = path_join(folder, name, err);
    return path && (!file_exists(path) || read_text(path, MAX_TEMPLATE_BYTES, source, err));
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

static bool take_templates(const json_t *settings, struct buffer *usual, struct buffer *for_tools,
                           struct error *err)
{
    take_named(json_member(settings, "chat_template"), "default", usual);
    take_named(json_member(settings, "chat_template"), "tool_use", for_tools);
    return buffer_check(usual, err) && buffer_check(for_tools, err);
}

static bool read_json(const char *folder, const char *name, struct buffer *usual,
                      struct buffer *for_tools, struct error *err)
{
    SCOPED_JSON *settings = NULL;
    return json_parse_optional_file(folder, name, &settings, err) &&
           take_templates(settings, usual, for_tools, err);
}

static bool has_tags(const char *text)
{
    return strstr(text, "{{") || strstr(text, "{%");
}

/* Whatever its name, the text may be a chat_template.json, a tokenizer_config.json, or the quoted
 * string out of one. Then the template replaces it. */
static bool unwrap_json(const char *name, struct buffer *usual, struct buffer *for_tools,
                        struct error *err)
{
    const char *text = buffer_string(usual);
    SCOPED_JSON *settings = json_parse(text, usual->length, err);
    if (!settings) {
        const char *member = strstr(text, "\"chat_template\"");
        bool is_broken_json = member && !memmem(text, (size_t)(member - text), "{%", 2);
        return (!is_broken_json && err->code != ERROR_MEMORY) || error_prefix(err, "%s", name);
    }
    /* A string with a bare {{ variable }} may be a template that prints the quotes. */
    if (json_is_string(settings) && !strstr(text, "{%"))
        return true;
    buffer_truncate(usual, 0);
    if (!json_is_object(settings))
        take_named(settings, "default", usual);
    if (json_is_array(settings))
        take_named(settings, "tool_use", for_tools);
    return take_templates(settings, usual, for_tools, err) &&
           (usual->length > 0 ||
            error_set(err, ERROR_INVALID, "%s is JSON without a chat_template", name));
}

static bool read_override_file(const char *path, struct buffer *usual, struct buffer *for_tools,
                               struct error *err)
{
    if (!read_text(path, MAX_SETTINGS_BYTES, usual, err))
        return false;
    if (usual->length == 0)
        return error_set(err, ERROR_INVALID, "%s is empty", path);
    if (!utf8_is_valid(usual->data, usual->length) || memchr(usual->data, '\0', usual->length))
        return error_set(err, ERROR_INVALID, "%s is not UTF-8; save it as UTF-8", path);
    if (!unwrap_json(path, usual, for_tools, err))
        return false;
    if (usual->length > MAX_TEMPLATE_BYTES)
        return error_set(err, ERROR_TOO_LARGE, "%s is larger than %d bytes", path,
                         MAX_TEMPLATE_BYTES);
    if (!has_tags(usual->data))
        log_warning("--chat-template: %s has no Jinja tags, so no message reaches the model", path);
    return true;
}

static bool read_override(const char *override, struct buffer *usual, struct buffer *for_tools,
                          struct error *err)
{
    if (file_exists(override))
        return read_override_file(override, usual, for_tools, err);
    if (!has_tags(override))
        return error_set(
            err, ERROR_INVALID,
            "there is no file %s; leave the option out to use the model's own template", override);
    buffer_append_string(usual, override);
    return buffer_check(usual, err) && unwrap_json("the value", usual, for_tools, err);
}

bool template_sources_read(const char *folder, const char *override, struct buffer *usual,
                           struct buffer *for_tools, struct error *err)
{
    if (override)
        return read_override(override, usual, for_tools, err) ||
               error_prefix(err, "--chat-template");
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

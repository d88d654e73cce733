/* Reads the configuration file: one YAML mapping from flag names to values or lists of them. */
#include <string.h>
#include <strings.h>
#include <yaml.h>

#include "base/arithmetic.h"
#include "config/saved_text.h"
#include "config/sources.h"

enum {
    MAX_DEPTH = 16,
};

struct seen_key {
    const void *row; /* In our table or in vLLM's. */
    size_t line;
};

struct reader {
    struct settings *settings;
    yaml_parser_t parser;
    yaml_event_t event;
    size_t line; /* Of the event, or of the fault. */
    struct seen_key *seen;
    size_t seen_count;
    size_t seen_capacity;
};

static void reader_release(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
    free(reader->seen);
}

static bool advance(struct reader *reader, struct error *err)
{
    const yaml_parser_t *parser = &reader->parser;
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event)) {
        reader->line = reader->event.start_mark.line + 1;
        return true;
    }
    if (!parser->problem)
        return error_out_of_memory(err);
    /* A key without its colon shows only on the next line. */
    bool unfinished = parser->error == YAML_SCANNER_ERROR && parser->context;
    reader->line = (unfinished ? parser->context_mark : parser->problem_mark).line + 1;
    return error_set(err, ERROR_INVALID, "%s; write each option as \"name: value\"",
                     parser->problem);
}

static bool at(const struct reader *reader, yaml_event_type_t type)
{
    return reader->event.type == type;
}

static const char *scalar(const struct reader *reader)
{
    return (const char *)reader->event.data.scalar.value;
}

static bool at_null(const struct reader *reader)
{
    return at(reader, YAML_SCALAR_EVENT) &&
           reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*scalar(reader) || strcmp(scalar(reader), "~") == 0 ||
            strcasecmp(scalar(reader), "null") == 0);
}

static bool assign_scalar(struct reader *reader, const struct setting *setting, struct error *err)
{
    if (at(reader, YAML_ALIAS_EVENT))
        return error_set(err, ERROR_INVALID, "put a value that begins with * in quotes");
    if (!at(reader, YAML_SCALAR_EVENT))
        return error_set(err, ERROR_INVALID, "it takes %s; check the indentation",
                         option_is_list(setting->option) ? "a flat list" : "a single value");
    if (strlen(scalar(reader)) != reader->event.data.scalar.length)
        return error_set(err, ERROR_INVALID, "the value holds a NUL");
    return at_null(reader) ||
           settings_assign(reader->settings, setting, scalar(reader), SOURCE_FILE, err);
}

static bool skip_collection(struct reader *reader, struct error *err)
{
    for (size_t depth = 1; depth > 0;) {
        if (!advance(reader, err))
            return false;
        depth += at(reader, YAML_SEQUENCE_START_EVENT) || at(reader, YAML_MAPPING_START_EVENT);
        depth -= at(reader, YAML_SEQUENCE_END_EVENT) || at(reader, YAML_MAPPING_END_EVENT);
        if (depth > MAX_DEPTH)
            return error_set(err, ERROR_INVALID, "it is nested more than %d deep", MAX_DEPTH);
    }
    return true;
}

static bool read_value(struct reader *reader, const struct setting *setting, struct error *err)
{
    bool is_sequence = at(reader, YAML_SEQUENCE_START_EVENT);
    if (setting->vllm_flag && (is_sequence || at(reader, YAML_MAPPING_START_EVENT)))
        return settings_assign(reader->settings, setting, "{...}", SOURCE_FILE, err) &&
               skip_collection(reader, err);
    if (!is_sequence || !option_is_list(setting->option))
        return assign_scalar(reader, setting, err);

    while (advance(reader, err)) {
        if (at(reader, YAML_SEQUENCE_END_EVENT))
            return true;
        if (!assign_scalar(reader, setting, err))
            return false;
    }
    return false;
}

static bool note_key(struct reader *reader, const void *row, const char *name, struct error *err)
{
    for (size_t i = 0; i < reader->seen_count; i++) {
        if (reader->seen[i].row == row)
            return error_set(err, ERROR_INVALID, "%s is already set on line %zu", name,
                             reader->seen[i].line);
    }
    if (!ARRAY_RESERVE(reader->seen, reader->seen_capacity, reader->seen_count + 1))
        return error_out_of_memory(err);
    reader->seen[reader->seen_count++] = (struct seen_key){row, reader->line};
    return true;
}

static bool read_entry(struct reader *reader, struct error *err)
{
    if (!at(reader, YAML_SCALAR_EVENT))
        return error_set(err, ERROR_INVALID, "expected an option's name");
    struct setting setting;
    const char *key = scalar(reader) + strspn(scalar(reader), "-");
    if (!settings_find(reader->settings, key, "", &setting, err))
        return false;

    const struct option_spec *option = setting.option;
    const char *name = option ? option->name : setting.vllm_flag->name;
    if (option && option->not_in_file)
        return error_set(err, ERROR_INVALID, "--%s belongs on the command line", name);
    if (!note_key(reader, option ? (const void *)option : setting.vllm_flag, name, err) ||
        !advance(reader, err))
        return false;
    return read_value(reader, &setting, err) || error_prefix(err, "%s", name);
}

static bool read_document(struct reader *reader, struct error *err)
{
    if (at_null(reader))
        return true;
    if (!at(reader, YAML_MAPPING_START_EVENT))
        return error_set(err, ERROR_INVALID, "write each option as \"name: value\"");
    while (advance(reader, err)) {
        if (at(reader, YAML_MAPPING_END_EVENT))
            return true;
        if (!read_entry(reader, err))
            return false;
    }
    return false;
}

static bool read_stream(struct reader *reader, struct error *err)
{
    while (advance(reader, err)) {
        if (at(reader, YAML_STREAM_END_EVENT))
            return true;
        if (at(reader, YAML_DOCUMENT_START_EVENT) &&
            (!advance(reader, err) || !read_document(reader, err)))
            return false;
    }
    return false;
}

static size_t line_at(const struct buffer *text, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < MIN(offset, text->length); i++)
        line += text->data[i] == '\n';
    return line;
}

bool settings_read_yaml(struct settings *settings, const char *path, const char *bytes,
                        size_t length, struct error *err)
{
    SCOPED_BUFFER text = {0};
    if (!saved_text_decode(path, bytes, length, &text, err))
        return false;

    __attribute__((cleanup(reader_release))) struct reader reader = {.settings = settings};
    if (!yaml_parser_initialize(&reader.parser))
        return error_out_of_memory(err);
    yaml_parser_set_input_string(&reader.parser, (const uint8_t *)buffer_string(&text),
                                 text.length);
    if (read_stream(&reader, err))
        return true;
    if (reader.parser.error == YAML_READER_ERROR)
        reader.line = line_at(&text, reader.parser.problem_offset);
    return error_prefix(err, "%s:%zu", path, reader.line);
}

#include "server/formats/translation/origins.h"

#include <assert.h>
#include <string.h>

#include "base/arithmetic.h"

void origins_release(struct origins *origins)
{
    json_decref(origins->paths);
}

void origins_note_field(struct origins *origins, const char *field, const char *client_field)
{
    assert(origins->field_count < COUNT_OF(origins->fields));
    origins->fields[origins->field_count++] = (struct field_origin){field, client_field};
}

bool origins_note_element(struct origins *origins, const char *list, size_t index,
                          const struct place *origin)
{
    SCOPED_BUFFER key = {0};
    SCOPED_BUFFER path = {0};
    buffer_printf(&key, "%s[%zu]", list, index);
    place_spell(origin, &path);
    if (!origins->paths)
        origins->paths = json_object();
    return !key.failed && !path.failed &&
           json_object_set_new(origins->paths, key.data, json_string(path.data)) == 0;
}

/* `start` points into the message. */
static void replace(struct error *err, const char *start, size_t length, const char *replacement)
{
    struct error rewritten;
    error_write(&rewritten, err->code, "%.*s%s%s", (int)(start - err->message), err->message,
                replacement, start + length);
    *err = rewritten;
}

static void replace_first(struct error *err, const char *text, const char *replacement)
{
    const char *start = strstr(err->message, text);
    if (start)
        replace(err, start, strlen(text), replacement);
}

static bool explain_element(const struct origins *origins, const char *opening, struct error *err)
{
    const char *start = strstr(err->message, opening);
    const char *end = start ? strchr(start, ']') : NULL;
    if (!end)
        return false;
    size_t length = (size_t)(end + 1 - start);
    const json_t *path = json_object_getn(origins->paths, start, length);
    if (path)
        replace(err, start, length, json_string_value(path));
    return path != NULL;
}

static void explain_field(const struct field_origin *origin, struct api_error *failure)
{
    const char *message = failure->error.message;
    size_t length = strlen(origin->field);
    if (strncmp(message, origin->field, length) == 0 && strchr(" :", message[length]))
        replace(&failure->error, message, length, origin->client_field);
    failure->param = origin->client_field;
}

void origins_explain(const struct origins *origins, struct api_error *failure)
{
    explain_element(origins, "messages[", &failure->error);
    if (explain_element(origins, "tools[", &failure->error)) {
        replace_first(&failure->error, "function.name", "name");
        replace_first(&failure->error, "function.parameters", origins->schema_key);
    }
    for (size_t i = 0; failure->param && i < origins->field_count; i++) {
        if (strcmp(failure->param, origins->fields[i].field) == 0)
            explain_field(&origins->fields[i], failure);
    }
}

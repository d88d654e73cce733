#include "config/object_keys.h"

#include <string.h>

static const char *const type_names[] = {
    [JSON_OBJECT] = "an object",   [JSON_ARRAY] = "a list",  [JSON_STRING] = "a string",
    [JSON_INTEGER] = "an integer", [JSON_REAL] = "a number", [JSON_TRUE] = "true or false",
};

static bool has_type(const json_t *value, json_type type)
{
    if (type == JSON_TRUE)
        return json_is_boolean(value);
    return type == JSON_REAL ? json_is_number(value) : json_typeof(value) == type;
}

static bool check_member(const struct object_form *form, const char *name, const json_t *value,
                         struct error *err)
{
    SCOPED_BUFFER known = {0};
    for (const struct object_key *key = form->keys; key->name; key++) {
        if (strcmp(key->name, name) == 0)
            return has_type(value, key->type) ||
                   error_set(err, ERROR_INVALID, "%s must be %s, not %s", name,
                             type_names[key->type], json_type_name(value));
        buffer_printf(&known, "%s%s", key == form->keys ? "" : ", ", key->name);
    }
    return error_set(err, ERROR_UNSUPPORTED, "%.64s is not supported%s%s; these keys are: %s", name,
                     form->otherwise ? " here, so " : "", form->otherwise ? form->otherwise : "",
                     buffer_string(&known));
}

bool object_check(json_t *object, const struct object_form *form, struct error *err)
{
    if (!json_is_object(object))
        return error_set(err, ERROR_INVALID, "it must be an object, not %s",
                         json_type_name(object));
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        if (!json_is_absent(value) && !check_member(form, name, value, err))
            return false;
    }
    return true;
}

json_t *object_read(const char *flag, const char *text, const struct object_form *form,
                    struct error *err)
{
    text = text ? text : "{}";
    SCOPED_JSON *object = json_parse(text, strlen(text), err);
    if (object && object_check(object, form, err))
        return json_incref(object);
    error_prefix(err, "%s", flag);
    return NULL;
}

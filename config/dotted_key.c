#include "config/dotted_key.h"

#include <string.h>

static json_t *inner_object(json_t *object, const char *key, size_t length, struct error *err)
{
    if (!json_object_getn(object, key, length) &&
        json_object_setn_new(object, key, length, json_object()) != 0) {
        error_set(err, ERROR_INVALID, "a key is not UTF-8");
        return NULL;
    }
    json_t *inner = json_object_getn(object, key, length);
    if (json_is_object(inner))
        return inner;
    error_set(err, ERROR_INVALID, "%.*s is already %s", (int)length, key, json_type_name(inner));
    return NULL;
}

bool dotted_key_set(json_t *object, const char *path, const char *text, bool may_replace,
                    struct error *err)
{
    const char *key = path;
    for (const char *dot; (dot = strchr(key, '.')); key = dot + 1) {
        object = inner_object(object, key, (size_t)(dot - key), err);
        if (!object)
            return false;
    }
    if (*key && key[strlen(key) - 1] == '+')
        return error_set(err, ERROR_UNSUPPORTED, "leave out the +, and give the list as JSON");
    if (!may_replace && json_object_get(object, key))
        return error_set(err, ERROR_INVALID, "%s is already set", path);

    json_t *value = json_parse(text, strlen(text), &(struct error){0});
    return json_object_set_new(object, key, value ? value : json_string(text)) == 0 ||
           error_set(err, ERROR_INVALID, "the key or the value is not UTF-8");
}

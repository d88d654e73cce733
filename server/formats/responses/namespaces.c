#include "server/formats/responses/namespaces.h"

#include "runtime/text/reply/reading/reply_delta.h"

void namespaces_release(struct namespaces *namespaces)
{
    json_decref(namespaces->by_full_name);
    json_decref(namespaces->by_bare_name);
}

json_t *namespaces_join(const json_t *namespace, const json_t *name, struct api_error *failure)
{
    if (api_error_is_set(failure))
        return NULL;
    if (json_string_length(namespace) == 0)
        return json_incref((json_t *)name);
    json_t *joined = json_pack("s%++%", json_string_value(namespace), json_string_length(namespace),
                               "__", json_string_value(name), json_string_length(name));
    if (!joined)
        error_out_of_memory(&failure->error);
    return joined;
}

static bool put(json_t **map, const json_t *name, json_t *function)
{
    if (!*map)
        *map = json_object();
    return json_object_set(*map, json_string_value(name), function) == 0;
}

static bool remember(struct namespaces *namespaces, const json_t *full_name, json_t *function)
{
    const json_t *name = json_member(function, "name");
    const json_t *rival = json_object_get(namespaces->by_bare_name, json_string_value(name));
    bool is_shared = rival && !json_equal(rival, function);
    return put(&namespaces->by_full_name, full_name, function) &&
           put(&namespaces->by_bare_name, name, is_shared ? json_false() : function);
}

json_t *namespaces_add(struct namespaces *namespaces, const json_t *namespace, const json_t *name,
                       const struct place *tool)
{
    SCOPED_JSON *full_name = namespaces_join(namespace, name, tool->failure);
    if (!full_name)
        return NULL;
    SCOPED_JSON *function = json_pack("{sO sO*}", "name", name, "namespace", namespace);
    const json_t *rival = json_object_get(namespaces->by_full_name, json_string_value(full_name));
    if (json_string_length(full_name) > MAX_FUNCTION_NAME_BYTES)
        place_refuse(tool, ERROR_INVALID, "has a name of more than %d bytes%s",
                     MAX_FUNCTION_NAME_BYTES, namespace ? ", with its namespace" : "");
    else if (function && rival && !json_equal(rival, function))
        place_refuse(tool, ERROR_INVALID, "and an earlier tool would both be known as %s",
                     json_string_value(full_name));
    else if (!function || !remember(namespaces, full_name, function))
        error_out_of_memory(&tool->failure->error);
    return place_ok(tool) ? MOVE(full_name) : NULL;
}

const json_t *namespaces_resolve(const struct namespaces *namespaces, const char *name)
{
    const json_t *function = json_object_get(namespaces->by_full_name, name);
    if (!function)
        function = json_object_get(namespaces->by_bare_name, name);
    return json_is_object(function) ? function : NULL;
}

bool namespaces_add_aliases(const struct namespaces *namespaces, struct reply_rules *rules,
                            struct error *err)
{
    const char *full_name;
    json_t *function;
    json_object_foreach (namespaces->by_full_name, full_name, function) {
        const char *name = json_string_value(json_member(function, "name"));
        if (json_equal(namespaces_resolve(namespaces, name), function) &&
            !reply_rules_add_alias(rules, name, full_name, err))
            return false;
    }
    return true;
}

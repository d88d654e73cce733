#include "runtime/text/tokenizer/file/part.h"

enum {
    MAX_SEQUENCE_DEPTH = 8
};

bool part_is(const json_t *part, const char *type)
{
    return json_string_is(json_member(part, "type"), type);
}

bool part_refuse(const json_t *part, const char *role, struct error *err)
{
    const char *type = json_string_value(json_member(part, "type"));
    if (!type)
        return error_set(err, ERROR_INVALID, "the %s is missing or has no type", role);
    return error_set(err, ERROR_UNSUPPORTED, "the %s %s is not supported", role, type);
}

bool part_flag(const json_t *part, const char *key, bool otherwise)
{
    const json_t *flag = json_member(part, key);
    return flag ? json_is_true(flag) : otherwise;
}

static bool visit_parts(const json_t *part, const char *list_key, part_adder *add, void *target,
                        unsigned depth, struct error *err)
{
    if (!part_is(part, "Sequence"))
        return add(target, part, err);
    const json_t *list = json_member(part, list_key);
    if (!json_is_array(list) || depth == MAX_SEQUENCE_DEPTH)
        return error_set(err, ERROR_INVALID, "a Sequence of %s has no list or is nested too deeply",
                         list_key);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!visit_parts(json_array_get(list, i), list_key, add, target, depth + 1, err))
            return false;
    return true;
}

bool part_for_each(const json_t *part, const char *list_key, part_adder *add, void *target,
                   struct error *err)
{
    return !part || visit_parts(part, list_key, add, target, 0, err);
}

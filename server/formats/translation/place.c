#include "server/formats/translation/place.h"

#include "base/allowance.h"

struct place place_of_field(const struct fields *fields, const char *name)
{
    return (struct place){field_value(fields, name), fields->failure, .key = name};
}

struct place place_member(const struct place *object, const char *key)
{
    bool is_there = object->value && place_expect(object, JSON_OBJECT);
    const json_t *value = is_there ? json_member(object->value, key) : NULL;
    return (struct place){value, object->failure, object, .key = key};
}

struct place place_element(const struct place *list, size_t index)
{
    return (struct place){json_array_get(list->value, index), list->failure, list, .index = index};
}

bool place_expect(const struct place *place, json_type type)
{
    const json_t *value = place->value;
    if (!value)
        place_refuse(place, ERROR_INVALID, "is missing");
    else if (type == JSON_TRUE ? !json_is_boolean(value) : json_typeof(value) != type)
        place_refuse(place, ERROR_INVALID, "must be %s, not %s",
                     json_type_name(&(json_t){.type = type}), json_type_name(value));
    return place_ok(place);
}

const json_t *place_required(const struct place *object, const char *key, json_type type)
{
    struct place member = place_member(object, key);
    return place_expect(&member, type) ? member.value : NULL;
}

const json_t *place_optional(const struct place *object, const char *key, json_type type)
{
    struct place member = place_member(object, key);
    return member.value && place_expect(&member, type) ? member.value : NULL;
}

void place_read_list(const struct place *list, element_reader *read, void *context)
{
    if (!list->value || !place_expect(list, JSON_ARRAY))
        return;
    for (size_t i = 0; i < json_array_size(list->value); i++) {
        struct place element = place_element(list, i);
        if (!place_expect(&element, JSON_OBJECT) || !allowance_check(&list->failure->error))
            return;
        read(context, &element);
    }
}

void place_spell(const struct place *place, struct buffer *out)
{
    if (place->parent)
        place_spell(place->parent, out);
    if (place->key)
        buffer_printf(out, "%s%s", place->parent ? "." : "", place->key);
    else
        buffer_printf(out, "[%zu]", place->index);
}

void place_refuse(const struct place *place, enum error_code code, const char *format, ...)
{
    if (!place_ok(place))
        return;
    SCOPED_BUFFER message = {0};
    place_spell(place, &message);
    buffer_append_byte(&message, ' ');
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);

    const struct place *field = place;
    while (field->parent)
        field = field->parent;
    if (buffer_check(&message, &place->failure->error))
        api_error_write(place->failure, code, field->key, "%s", buffer_string(&message));
}

void place_refuse_type(const struct place *object, const char *advice)
{
    const json_t *type = place_required(object, "type", JSON_STRING);
    if (type)
        place_refuse(object, ERROR_UNSUPPORTED, "has the type %.60s; %s", json_string_value(type),
                     advice);
}

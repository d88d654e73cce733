#include "server/api/output_format.h"

#include "base/arithmetic.h"

static bool choose(struct output_format *format, struct output_format chosen,
                   struct api_error *failure)
{
    if (format->kind != OUTPUT_FORMAT_TEXT)
        return api_error_invalid(failure, chosen.param, "%s cannot be combined with %s",
                                 chosen.param, format->param);
    *format = chosen;
    return true;
}

static bool read_response_format(const struct fields *fields, struct output_format *format)
{
    const char *param = "response_format";
    const json_t *type = field_of_type(fields, "response_format.type", JSON_STRING);
    if (!field_value(fields, param) || json_string_is(type, "text"))
        return fields_ok(fields);
    if (json_string_is(type, "json_object")) {
        *format = (struct output_format){OUTPUT_FORMAT_JSON_OBJECT, param, NULL};
        return true;
    }
    if (!json_string_is(type, "json_schema"))
        return api_error_invalid(fields->failure, param,
                                 "response_format.type must be text, json_object or json_schema");

    const json_t *schema = field_value(fields, "response_format.json_schema.schema");
    if (!schema && fields_ok(fields))
        return api_error_invalid(fields->failure, param,
                                 "response_format.json_schema.schema is missing");
    *format = (struct output_format){OUTPUT_FORMAT_JSON_SCHEMA, param, schema};
    return fields_ok(fields);
}

static bool read_structured_outputs(const struct fields *fields, struct output_format *format)
{
    static const char *const unsupported[] = {"structured_outputs.grammar",
                                              "structured_outputs.structural_tag",
                                              "structured_outputs.whitespace_pattern"};
    for (size_t i = 0; i < COUNT_OF(unsupported); i++) {
        if (field_value(fields, unsupported[i]))
            return api_error_set(fields->failure, ERROR_UNSUPPORTED, unsupported[i],
                                 "%s is not supported", unsupported[i]);
    }

    const char *object = "structured_outputs.json_object";
    const char *json = "structured_outputs.json";
    const char *regex = "structured_outputs.regex";
    const char *choice = "structured_outputs.choice";
    const struct output_format offers[] = {
        {OUTPUT_FORMAT_JSON_OBJECT, object,
         field_boolean(fields, object, false) ? json_true() : NULL},
        {OUTPUT_FORMAT_JSON_SCHEMA, json, field_value(fields, json)},
        {OUTPUT_FORMAT_REGEX, regex, field_of_type(fields, regex, JSON_STRING)},
        {OUTPUT_FORMAT_CHOICE, choice, field_of_type(fields, choice, JSON_ARRAY)},
    };
    for (size_t i = 0; i < COUNT_OF(offers) && fields_ok(fields); i++) {
        if (offers[i].value)
            choose(format, offers[i], fields->failure);
    }
    return fields_ok(fields);
}

bool output_format_read(const struct fields *fields, struct output_format *format)
{
    *format = (struct output_format){.kind = OUTPUT_FORMAT_TEXT};
    return read_response_format(fields, format) && read_structured_outputs(fields, format);
}

bool output_format_build(const struct output_format *format, struct grammar_builder *builder,
                         struct grammar_part *part, struct api_error *failure)
{
    const json_t *value = format->value;
    if (format->kind == OUTPUT_FORMAT_JSON_OBJECT)
        *part = grammar_json_object(builder);
    else if (format->kind == OUTPUT_FORMAT_JSON_SCHEMA)
        *part = grammar_json_schema(builder, value);
    else if (format->kind == OUTPUT_FORMAT_REGEX)
        *part = grammar_regex(builder, json_string_value(value), json_string_length(value));
    else
        *part = grammar_choice(builder, value);
    if (grammar_builder_check(builder, &failure->error))
        return true;
    error_prefix(&failure->error, "%s", format->param);
    return api_error_blame(failure, format->param);
}

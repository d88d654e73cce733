#include "server/api/readers/output_format.h"

#include "base/arithmetic.h"
#include "runtime/text/reply/reply_grammar.h"

enum output_format_kind {
    OUTPUT_FORMAT_TEXT,
    OUTPUT_FORMAT_JSON_OBJECT,
    OUTPUT_FORMAT_JSON_SCHEMA,
    OUTPUT_FORMAT_REGEX,
    OUTPUT_FORMAT_CHOICE,
};

struct output_format {
    enum output_format_kind kind;
    const char *param;
    const json_t *value; /* The schema, the pattern or the choices. */
};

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

    if (!field_value(fields, "response_format.json_schema"))
        return api_error_invalid(fields->failure, param, "response_format.json_schema is missing");
    const json_t *schema = field_value(fields, "response_format.json_schema.schema");
    *format = (struct output_format){schema ? OUTPUT_FORMAT_JSON_SCHEMA : OUTPUT_FORMAT_JSON_OBJECT,
                                     param, schema};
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
        {OUTPUT_FORMAT_JSON_SCHEMA, "guided_json",
         field_is_used(fields, "guided_json") ? field_value(fields, "guided_json") : NULL},
        {OUTPUT_FORMAT_REGEX, "guided_regex", field_if_used(fields, "guided_regex", JSON_STRING)},
        {OUTPUT_FORMAT_CHOICE, "guided_choice", field_if_used(fields, "guided_choice", JSON_ARRAY)},
    };
    for (size_t i = 0; i < COUNT_OF(offers) && fields_ok(fields); i++) {
        if (offers[i].value)
            choose(format, offers[i], fields->failure);
    }
    return fields_ok(fields);
}

/* vLLM's clients often send the schema as text. */
static bool build_schema(const json_t *value, struct grammar_builder *builder,
                         struct grammar_part *part, struct api_error *failure)
{
    SCOPED_JSON *parsed = NULL;
    if (json_is_string(value)) {
        parsed = json_parse(json_string_value(value), json_string_length(value), &failure->error);
        if (!parsed)
            return false;
    }
    *part = grammar_json_schema(builder, parsed ? parsed : value);
    return true;
}

static bool build(const struct output_format *format, struct grammar_builder *builder,
                  struct grammar_part *part, struct api_error *failure)
{
    const json_t *value = format->value;
    switch (format->kind) {
    case OUTPUT_FORMAT_TEXT:
        return true;
    case OUTPUT_FORMAT_JSON_OBJECT:
        *part = grammar_json_object(builder);
        break;
    case OUTPUT_FORMAT_JSON_SCHEMA:
        if (!build_schema(value, builder, part, failure))
            return false;
        break;
    case OUTPUT_FORMAT_REGEX:
        *part = grammar_regex(builder, json_string_value(value), json_string_length(value));
        break;
    case OUTPUT_FORMAT_CHOICE:
        *part = grammar_choice(builder, value);
        break;
    }
    return grammar_builder_check(builder, &failure->error);
}

static bool blame(struct api_error *failure, const char *param)
{
    error_write_prefix(&failure->error, "%s", param);
    return api_error_blame(failure, param);
}

bool output_format_compile(const struct served_model *model, const struct fields *fields,
                           const struct reply_rules *rules, struct grammar **grammar)
{
    /* Without a format only the tools can call for a grammar, so a failure would be theirs. */
    struct output_format format = {OUTPUT_FORMAT_TEXT, "tools", NULL};
    if (!read_response_format(fields, &format) || !read_structured_outputs(fields, &format))
        return false;
    bool any_text = format.kind == OUTPUT_FORMAT_TEXT;
    if (any_text && !(rules && reply_needs_grammar(rules)))
        return true;

    struct error *err = &fields->failure->error;
    SCOPED(grammar_builder) *builder = grammar_builder_new(model->grammar_vocabulary, err);
    struct grammar_part content = {0};
    if (!builder || !build(&format, builder, &content, fields->failure))
        return blame(fields->failure, format.param);
    *grammar = rules ? reply_grammar_compile(builder, rules, any_text ? NULL : &content, err)
                     : grammar_compile(builder, content, err);
    return *grammar || blame(fields->failure, format.param);
}

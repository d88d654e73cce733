#include "server/api/body.h"

#include "server/api/fields.h"

/* jansson has no limit on values and a fixed one on depth, and 32 MB of {} cost it 2.5 GB. Every
 * value but the outermost follows an opening bracket or a comma, so those are counted first. */
static bool check_size(const struct config *config, const char *bytes, size_t length,
                       struct api_error *failure)
{
    size_t depth = 0;
    size_t values = 1;
    for (size_t at = 0; at < length; at++) {
        char byte = bytes[at];
        if (byte == '"') {
            at += json_string_end(bytes + at, length - at);
        } else if (byte == '[' || byte == '{') {
            depth++;
            values++;
        } else if ((byte == ']' || byte == '}') && depth > 0) {
            depth--;
        } else if (byte == ',') {
            values++;
        }
        if (depth > config->max_json_depth)
            return api_error_invalid(failure, NULL,
                                     "the JSON is nested more than %u deep (--max-json-depth)",
                                     config->max_json_depth);
        if (values > config->max_json_values)
            return api_error_invalid(failure, NULL,
                                     "the JSON has more than %u values (--max-json-values)",
                                     config->max_json_values);
    }
    return true;
}

json_t *body_parse_json(const struct config *config, const char *bytes, size_t length,
                        struct api_error *failure)
{
    if (!check_size(config, bytes, length, failure))
        return NULL;
    return json_parse(bytes, length, &failure->error);
}

json_t *body_parse(const struct served_model *model, const char *bytes, size_t length,
                   struct api_error *failure)
{
    SCOPED_JSON *body = body_parse_json(model->config, bytes, length, failure);
    if (!body)
        return NULL;
    if (!json_is_object(body)) {
        api_error_invalid(failure, NULL, "the body must be a JSON object, not %s",
                          json_type_name(body));
        return NULL;
    }
    const json_t *name = field_of_type(&(struct fields){body, failure}, "model", JSON_STRING);
    if (json_string_length(name) > 0)
        served_model_check_name(model, json_string_value(name), failure);
    return api_error_is_set(failure) ? NULL : json_incref(body);
}

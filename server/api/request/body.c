#include "server/api/request/body.h"

#include "base/allowance.h"
#include "server/api/fields.h"

/* The rest of 20 times the body plus 100 MB is left for the plain copies that nobody counts. */
enum {
    MEMORY_PER_BODY_BYTE = 14,
    MEMORY_FOR_ANY_BODY = 64 << 20,
};

json_t *body_parse_with_adapter(const struct served_model *model, const char *bytes, size_t length,
                                struct adapter **adapter, struct api_error *failure)
{
    allowance_set_limits((struct allowance_limits){
        .json_depth = model->config->max_json_depth,
        .json_values = model->config->max_json_values,
        .memory_bytes = MEMORY_FOR_ANY_BODY + MEMORY_PER_BODY_BYTE * (int64_t)length,
    });
    SCOPED_JSON *body = json_parse(bytes, length, &failure->error);
    if (!body)
        return NULL;
    if (!json_is_object(body)) {
        api_error_invalid(failure, NULL, "the body must be a JSON object, not %s",
                          json_type_name(body));
        return NULL;
    }
    const json_t *name = field_of_type(&(struct fields){body, failure}, "model", JSON_STRING);
    if (json_string_length(name) > 0)
        served_model_find(model, json_string_value(name), adapter, failure);
    return api_error_is_set(failure) ? NULL : json_incref(body);
}

json_t *body_parse(const struct served_model *model, const char *bytes, size_t length,
                   struct api_error *failure)
{
    SCOPED(adapter) *adapter = NULL;
    return body_parse_with_adapter(model, bytes, length, &adapter, failure);
}

#include "server/api/request/ignored_fields.h"

#include "runtime/engine/request/repetition.h"

static bool has_long_patterns(const struct fields *fields, const char *name)
{
    const json_t *longest = json_member(field_value(fields, name), "max_pattern_size");
    return json_number_value(longest) > MAX_PATTERN_TOKENS;
}

/* vLLM keeps a session's id for itself, which changes no reply. */
static bool has_plugin_arguments(const struct fields *fields, const char *name)
{
    const json_t *arguments = field_value(fields, name);
    if (!json_is_object(arguments))
        return field_is_used(fields, name);
    size_t harmless_count = json_object_get(arguments, "session_id") != NULL;
    return json_object_size(arguments) > harmless_count;
}

_Static_assert(MAX_PATTERN_TOKENS == 1024, "a reason below names it");

const struct ignored_field_rule ignored_field_rules[IGNORED_FIELD_COUNT] = {
    [IGNORED_LOGPROB_TOKEN_IDS] = {"logprob_token_ids",
                                   "only the likeliest tokens and the prompt's are scored",
                                   field_is_used},
    [IGNORED_REPETITION_DETECTION] = {"repetition_detection", "max_pattern_size is above 1024",
                                      has_long_patterns},
    [IGNORED_VLLM_XARGS] = {"vllm_xargs", "there are no plug-ins to take it", has_plugin_arguments},
    [IGNORED_WATERMARKING] = {"watermarking", "no reply has a watermark", field_is_used},
};

bool ignored_field_refuse(const struct fields *fields, enum ignored_field field, const char *name)
{
    const struct ignored_field_rule *rule = &ignored_field_rules[field];
    if (rule->applies(fields, name))
        return api_error_set(fields->failure, ERROR_UNSUPPORTED, name, "%s is not supported; %s",
                             name, rule->reason);
    return fields_ok(fields);
}

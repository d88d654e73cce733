/* Fields of vLLM's that we cannot honour, but that a release let pass. Its routes must still serve
 * such a request, and say what they ignored. Newer routes refuse it. */
#pragma once

#include "server/api/fields.h"

#define IGNORED_FIELDS_HEADER "X-Ignored-Fields"

enum ignored_field {
    IGNORED_LOGPROB_TOKEN_IDS,
    IGNORED_REPETITION_DETECTION,
    IGNORED_VLLM_XARGS,
    IGNORED_WATERMARKING,
    IGNORED_FIELD_COUNT,
};

struct ignored_field_rule {
    const char *name;
    const char *reason;
    bool (*applies)(const struct fields *fields, const char *name);
};

extern const struct ignored_field_rule ignored_field_rules[IGNORED_FIELD_COUNT];

/* `name` is the route's own for the field. */
bool ignored_field_refuse(const struct fields *fields, enum ignored_field field, const char *name);

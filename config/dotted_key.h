/* Builds a JSON object key by key, from vLLM's form --name.key.key VALUE. */
#pragma once

#include "base/json.h"

/* `text` is taken as JSON, or else as a string. */
bool dotted_key_set(json_t *object, const char *path, const char *text, bool may_replace,
                    struct error *err);

/* The fields that make up a chat's prompt, for /v1/chat/completions and /tokenize. */
#pragma once

#include "server/api/fields.h"
#include "server/api/served_model.h"

/* `prompt` starts as {0}, and the caller releases its tokens. */
bool chat_fields_render(const struct served_model *model, const struct fields *fields,
                        struct chat_prompt *prompt);

/* The fields that make up a chat's prompt, for /v1/chat/completions and /tokenize. */
#pragma once

#include "server/api/fields.h"
#include "server/api/model/served_model.h"

/* `prompt` starts as {0}, and the caller releases its tokens. `enough_tokens` is as in
 * encode_options. */
bool chat_fields_render(const struct served_model *model, const struct fields *fields,
                        size_t enough_tokens, struct chat_prompt *prompt);

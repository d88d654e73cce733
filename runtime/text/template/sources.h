/* Finds the text of a chat template, in each place where transformers looks for it. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"

/* Appends to two empty buffers. `for_tools` stays empty unless the model has a second template for
 * chats with tools. The arguments and ERROR_NOT_FOUND are as in chat_template_load. */
bool template_sources_read(const char *folder, const char *override, struct buffer *usual,
                           struct buffer *for_tools, struct error *err);

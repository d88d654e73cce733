/* What every chat route asks of the model. */
#pragma once

#include "server/api/request/generation_request.h"

/* Makes the prompt, the reply's rules and its grammar from `messages`, `tools` and the fields
 * around them, in the shape that chat templates take. Call it once `n` is known. */
request_reader conversation_read;

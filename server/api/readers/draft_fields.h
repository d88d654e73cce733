/* A client's guess at the reply. It serves as drafts, so it changes only the speed. */
#pragma once

#include "server/api/request/generation_request.h"

/* Takes `draft_token_ids`, if it is there. */
bool draft_fields_read_ids(struct generation_request *request, const struct served_model *model,
                           const struct fields *fields);
/* Takes OpenAI's `prediction`, unless there are ids. What is not text in it is left out. */
bool draft_fields_read_prediction(struct generation_request *request,
                                  const struct served_model *model, const struct fields *fields);

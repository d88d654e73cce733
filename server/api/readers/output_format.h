/* `response_format` and `structured_outputs`: the shape that a reply's content must have. */
#pragma once

#include "server/api/fields.h"
#include "server/api/model/served_model.h"

/* Leaves *grammar NULL if any text will do. `rules` are a chat's, and NULL for a completion. */
bool output_format_compile(const struct served_model *model, const struct fields *fields,
                           const struct reply_rules *rules, struct grammar **grammar);

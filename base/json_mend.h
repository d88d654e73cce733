/* Rewrites the JSON that Python writes and jansson refuses. For json.c alone. */
#pragma once

#include "base/buffer.h"

/* Appends the text with the changes that json_parse lists. Other faults stay as they are. */
void json_mend(struct buffer *out, const char *text, size_t length);

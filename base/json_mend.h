/* Rewrites the JSON that Python writes and jansson refuses. jansson has no flag for any of it but
 * JSON_DECODE_INT_AS_REAL, which would round 64-bit seeds too. For json.c alone. */
#pragma once

#include "base/buffer.h"

/* jansson cannot hold a NaN, so it travels as this subnormal, which nobody has cause to write. */
#define JSON_NAN_STAND_IN "-7e-323"

/* Appends the text with the changes that json_parse lists. Other faults stay as they are. */
void json_mend(struct buffer *out, const char *text, size_t length);

/* Text from a server, made safe to print. */
#pragma once

#include "base/buffer.h"

/* Keeps line feeds and tabs, and drops carriage returns. Any other control character, and whatever
 * is not UTF-8, becomes U+FFFD. */
void terminal_append_text(struct buffer *out, const char *text, size_t length);
/* Whether escape sequences may be written to this descriptor. */
bool terminal_takes_styles(int descriptor);

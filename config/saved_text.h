/* Undoes what editors do to a text file. */
#pragma once

#include "base/buffer.h"

enum {
    MAX_SAVED_TEXT_BYTES = 1 << 20,
};

/* Reads UTF-8 or UTF-16, with or without a byte-order mark, with any kind of line end. Appends
 * UTF-8 without NULs, with line feeds, and with plain spaces for no-break ones. */
bool saved_text_decode(const char *path, const char *bytes, size_t length, struct buffer *text,
                       struct error *err);

/* A tokenizer for C tests of grammars: each byte is its own id, then come `words`, then EOS. */
#pragma once

#include <string.h>

#include "runtime/text/tokenizer/tokenizer.h"

/* The words must need no escape in JSON, or have it already. */
static inline struct tokenizer *byte_tokenizer_new(const char *const *words, unsigned count,
                                                   struct error *err)
{
    SCOPED_BUFFER text = {0};
    buffer_append_string(&text,
                         "{\"decoder\": {\"type\": \"ByteFallback\"},"
                         " \"model\": {\"byte_fallback\": true, \"merges\": [], \"vocab\": {");
    for (unsigned byte = 0; byte < 256; byte++)
        buffer_printf(&text, "\"<0x%02X>\": %u, ", byte, byte);
    for (unsigned i = 0; i < count; i++)
        buffer_printf(&text, "\"%s\": %u, ", words[i], 256 + i);
    buffer_printf(&text, "\"</s>\": %u}}}", 256 + count);
    return buffer_check(&text, err) ? tokenizer_parse(text.data, text.length, NULL, err) : NULL;
}

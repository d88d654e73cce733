/* Reads tokenizer.json. Its vocabulary and merges are scanned in place: jansson refuses the NUL
 * that some vocabularies have as a key, and takes five times the time and memory. It reads the
 * rest. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/json.h"

/* What is left to read of one JSON object or list. */
struct definition_scanner {
    const char *at;
    const char *end;
    bool opened;
    struct error *err;
    bool failed;
};

struct definition {
    json_t *settings; /* The whole file, with null for the two below. */
    struct definition_scanner vocabulary;
    struct definition_scanner merges;
};

/* Borrows `text`. The scanners report to `err` too. */
bool definition_read(const char *text, size_t length, struct definition *definition,
                     struct error *err);
void definition_release(struct definition *definition);
#define SCOPED_DEFINITION __attribute__((cleanup(definition_release))) struct definition

/* These return false after the last item, and on an error, which sets the scanner's `failed`. */
bool definition_next_token(struct definition *definition, struct buffer *spelling, int32_t *id);
/* The spellings of the two tokens, joined. */
bool definition_next_merge(struct definition *definition, struct buffer *pair, size_t *left_length);

/* Copies one JSON value as it arrives, and finds where it ends. jansson can neither wait for the
 * next token nor give a value's own bytes, and arguments must reach the client as the model wrote
 * them.
 *
 * Faults that have only one reading are mended on the way: a control character in a string, \', a
 * string in single quotes, a comma before a closing bracket, and True, False and None. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "runtime/text/reply/reading/scan.h"

enum {
    JSON_SCANNER_MAX_DEPTH = 512
};

/* Starts as {0}, before one value. */
struct json_scanner {
    /* Optional. Strings may then stand unescaped between two of these, and keys may be bare. */
    const char *raw_quote;
    /* The output from `comma_at` on may still change. */
    bool holds_comma;
    size_t comma_at;

    /* The rest is private. */
    uint8_t state;
    uint8_t digits_left;
    bool in_key;
    char quote;
    const char *word_rest;
    const char *word_mended;
    uint32_t depth;
    char closers[JSON_SCANNER_MAX_DEPTH];
};

/* Reads from `*at` on and appends to `out`, which must be the same at every call. Stops after the
 * value or before a byte that cannot be. A number is complete only once another byte follows. */
enum scan_status json_scanner_read(struct json_scanner *scanner, struct span text, size_t *at,
                                   struct buffer *out);

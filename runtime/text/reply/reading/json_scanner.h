/* Checks JSON a byte at a time and finds where its values end. jansson can neither wait for the
 * next token nor give a value's own bytes, and arguments must reach the client as the model wrote
 * them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    JSON_SCANNER_MAX_DEPTH = 512
};

/* Starts as {0}, before one value. Its fields are private. */
struct json_scanner {
    uint8_t state;
    uint8_t digits_left;
    bool in_key;
    const char *word_rest;
    uint32_t depth;
    char closers[JSON_SCANNER_MAX_DEPTH];
};

enum scan_status {
    SCAN_INCOMPLETE,
    SCAN_COMPLETE,
    SCAN_BROKEN,
};

/* Complete with the last byte of an object, a list or a string. */
enum scan_status json_scanner_push(struct json_scanner *scanner, char byte);

struct span {
    const char *bytes;
    size_t length;
};

/* Takes the next item off `rest`, which starts just inside a valid list or object. An object's keys
 * and values come in turn. False at the end. */
bool json_take_item(struct span *rest, struct span *item);

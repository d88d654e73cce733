/* Reads the tool calls that follow one marker, as their text arrives. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "base/error.h"
#include "runtime/text/reply/reading/json_scanner.h"
#include "runtime/text/reply/reply_rules.h"

/* Starts with just `format` and `start`. Offsets count from the marker's first byte. */
struct call_reader {
    enum tool_format format;
    size_t start; /* The marker's length: 0 for Llama's bare object. */

    size_t read;
    size_t json_start;
    size_t json_end;
    enum {
        CALL_IN_HEAD,
        CALL_IN_JSON,
        CALL_IN_TAIL
    } stage;
    struct json_scanner scanner;
};

/* `text` is all so far, from the marker on; only its new bytes are read. Once it is complete,
 * `read` is the length of the calls. */
enum scan_status call_reader_advance(struct call_reader *reader, struct span text, bool is_final);

/* For a complete reader: appends each call's name and arguments, each followed by a NUL. Leaves
 * `calls` empty if the JSON is not the shape of a call. Fails only if memory runs out. */
bool call_reader_extract(const struct call_reader *reader, struct span text, struct buffer *calls,
                         struct error *err);

/* Complete if `text` starts with the marker, incomplete if it still may. */
enum scan_status match_marker(struct span text, const char *marker, bool is_final);

/* `response_format` and `structured_outputs`: the shape that a reply's content must have. */
#pragma once

#include "runtime/text/grammar/grammar.h"
#include "server/api/fields.h"

enum output_format_kind {
    OUTPUT_FORMAT_TEXT,
    OUTPUT_FORMAT_JSON_OBJECT,
    OUTPUT_FORMAT_JSON_SCHEMA,
    OUTPUT_FORMAT_REGEX,
    OUTPUT_FORMAT_CHOICE,
};

struct output_format {
    enum output_format_kind kind;
    const char *param;
    const json_t *value; /* Borrowed: the schema (perhaps as a string), pattern or choices. */
};

bool output_format_read(const struct fields *fields, struct output_format *format);
/* For any kind but text. */
bool output_format_build(const struct output_format *format, struct grammar_builder *builder,
                         struct grammar_part *part, struct api_error *failure);

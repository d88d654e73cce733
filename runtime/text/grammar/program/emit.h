/* Turns terms into nodes: as plain text, and as the strings, numbers and white space of JSON. */
#pragma once

#include "runtime/text/grammar/program/workshop.h"
#include "runtime/text/grammar/terms/automaton.h"

uint32_t emit_text(struct workshop *shop, const struct automaton *automaton, uint32_t next);
/* `text` as a JSON string, with its quotes. */
uint32_t emit_quoted(struct workshop *shop, const char *text, size_t length, uint32_t next);
/* The control token with this spelling, or NO_TOKEN. */
int32_t marker_token(const struct workshop *shop, const char *marker);
/* That token if there is one, and else the text, which may be empty. */
uint32_t emit_marker(struct workshop *shop, const char *marker, uint32_t next);
/* Nothing, one space, or a line feed and some indentation. */
uint32_t emit_space(struct workshop *shop, uint32_t next);

/* A rule for the JSON strings that match `term` and have at most so many characters. */
uint32_t string_rule(struct workshop *shop, uint32_t term, uint32_t max_length);
/* A rule for a term of ASCII texts that are not empty, such as numbers. */
uint32_t bare_value_rule(struct workshop *shop, uint32_t term);

/* Markers around text that has no escapes. `open` and `padding` are not both empty. */
struct fence {
    const char *open;
    const char *padding; /* Inside each of them. */
    const char *close;
};

/* Like string_rule, for the texts that do not hold the closing marker. */
uint32_t fenced_string_rule(struct workshop *shop, struct fence fence, uint32_t term,
                            uint32_t max_length);

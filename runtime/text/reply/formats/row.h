/* A format of tool calls is one file and one row: its markers, its reader and its grammar.
 *
 * A grammar spells calls just as the format's own templates print them, which is what models
 * learned. A reader takes more. */
#pragma once

#include "runtime/text/grammar/grammar.h"
#include "runtime/text/reply/formats/tool_format.h"
#include "runtime/text/reply/reading/reading.h"

struct function {
    const char *name;
    const json_t *schema; /* Of an object. */
    const json_t *property_types;
};

/* What a whole reply may be. Each part is NULL if it may not come. */
struct reply_shape {
    bool may_reason;
    const struct grammar_part *function; /* Any one of them. */
    const struct grammar_part *content;
    bool has_free_text; /* The content is any text, which may also come before calls. */
};

struct tool_format_row {
    const char *name; /* vLLM's. */
    bool (*is_written_by)(const char *template_source);
    const char *other_markers[MAX_OTHER_MARKERS];
    const char *turn_end; /* A token that ends a reply with calls in place of EOS, or NULL. */
    bool has_bare_names;  /* Angle brackets in a function's name would end it. */
    bool has_bare_values; /* Their types come from the tool's schema. */
    bool has_short_ids;

    struct call_markup calls;
    /* One function's call, from after the opening marker. */
    struct grammar_part (*spell_function)(struct grammar_builder *, const struct function *);
    /* If one marker opens a list of calls, spells that. */
    struct grammar_part (*spell_list)(struct grammar_builder *, struct grammar_part functions);
    const char *between_calls;
    const char *line_start; /* What the model writes before its first marker, or NULL. */

    /* A format that owns the whole reply has these in place of `calls`. Its reader is told which
     * of `other_markers` came as tokens. */
    reading_stage *read_reply;
    reading_stage *read_answer; /* For a prompt that ends within the answer. */
    struct grammar_part (*spell_reply)(struct grammar_builder *, const struct reply_shape *);
};

extern const struct tool_format_row hermes_row, llama3_json_row, mistral_list_row,
    mistral_named_row, qwen_xml_row, glm45_row, glm47_row, gemma4_row, harmony_row;

const struct tool_format_row *tool_format_row(enum tool_format format);

/* For the rows' grammars. */
struct grammar_part spell_text(struct grammar_builder *builder, const char *text);
struct grammar_part spell_optional(struct grammar_builder *builder, struct grammar_part part);
/* {"name": "f", KEY: {}} */
struct grammar_part spell_call_object(struct grammar_builder *builder,
                                      const struct function *function, const char *key);

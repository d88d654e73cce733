/* What a builder holds between composing and compiling. Users include grammar.h. */
#pragma once

#include "runtime/text/grammar/grammar.h"
#include "runtime/text/grammar/program/workshop.h"
#include "runtime/text/grammar/terms/automaton.h"

enum part_kind {
    PART_ALTERNATIVES, /* Of the parts in `items`. With none, it matches nothing. */
    PART_SEQUENCE,
    PART_REPEAT, /* Of the part `argument`. */
    PART_TEXT,   /* What the automaton `text` accepts. */
    PART_RULES,  /* Any of the rules in `items`. */
    PART_TOKEN,  /* The token `argument`. */
};

struct part {
    enum part_kind kind;
    struct words items;
    struct automaton text;
    uint32_t argument;
    uint32_t least;
    uint32_t most;
};

struct grammar_builder {
    const struct grammar_vocabulary *vocabulary;
    struct workshop shop;
    struct part *parts;
    size_t part_count;
    size_t part_capacity;
};

/* A finished program, as the matchers read it. Users include grammar.h. */
#pragma once

#include "runtime/text/grammar/grammar.h"
#include "runtime/text/grammar/program/program.h"

struct grammar {
    const struct grammar_vocabulary *vocabulary;
    struct node *nodes;
    size_t node_count;
    uint32_t start;
};

/* The deterministic automaton of a term, over characters. Its first state is the start. */
#pragma once

#include "runtime/text/grammar/terms/term.h"

struct automaton_edge {
    uint32_t set;
    uint32_t target;
};

struct automaton_state {
    uint32_t first_edge;
    uint32_t edge_count;
    uint32_t distance; /* The fewest characters to a match: 0 if it accepts, NO_ID if none leads. */
};

struct automaton {
    struct automaton_state *states;
    size_t state_count;
    size_t state_capacity;
    struct automaton_edge *edges;
    size_t edge_count;
    size_t edge_capacity;
};

/* Unusable, but for its release, if the budget has failed. */
struct automaton automaton_build(struct terms *terms, uint32_t term);
void automaton_release(struct automaton *automaton);
#define SCOPED_AUTOMATON __attribute__((cleanup(automaton_release))) struct automaton

/* Sets each state's word to whether every text of the characters in `set` can still lead from it
 * to a match. With `bounded`, no character of such a text may cost the match more than its own
 * length, so that only a text's length decides whether it fits a limit. */
void automaton_find_open_states(const struct automaton *automaton, struct terms *terms,
                                uint32_t set, bool bounded, struct words *open);

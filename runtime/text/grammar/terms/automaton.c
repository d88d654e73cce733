#include "runtime/text/grammar/terms/automaton.h"

#include "runtime/text/grammar/storage/back_links.h"
#include "runtime/text/grammar/terms/derivative.h"

static void add_edge(struct automaton *automaton, struct terms *terms,
                     struct automaton_state *state, struct automaton_edge edge)
{
    budget_spend(terms->budget, state->edge_count / 8);
    for (size_t i = state->first_edge; i < automaton->edge_count; i++) {
        struct automaton_edge *known = &automaton->edges[i];
        if (known->target == edge.target) {
            known->set = charset_union(&terms->charsets, known->set, edge.set);
            return;
        }
    }
    if (!BUDGET_RESERVE(terms->budget, automaton->edges, automaton->edge_capacity,
                        automaton->edge_count + 1))
        return;
    automaton->edges[automaton->edge_count++] = edge;
    state->edge_count++;
}

/* `known` numbers the states by their term and whether they are the start. */
static void add_state(struct automaton *automaton, struct deriver *deriver,
                      struct intern_table *known)
{
    struct terms *terms = deriver->terms;
    bool at_start = automaton->state_count == 0;
    uint32_t term = intern_key(known, (uint32_t)automaton->state_count)[0];
    struct automaton_state state = {
        .first_edge = (uint32_t)automaton->edge_count,
        .distance = term_accepts_end(terms, term, at_start) ? 0 : NO_ID,
    };
    for (uint32_t left = ALL_CHARACTERS; left != NO_CHARACTERS;) {
        uint32_t rest = derive(deriver, term, charset_first(&terms->charsets, left), at_start);
        uint32_t alike = deriver_alike_characters(deriver, left);
        left = charset_difference(&terms->charsets, left, alike);
        if (rest != TERM_NOTHING)
            add_edge(automaton, terms, &state,
                     (struct automaton_edge){alike, intern(known, (uint32_t[]){rest, false}, 2)});
    }
    if (BUDGET_RESERVE(terms->budget, automaton->states, automaton->state_capacity,
                       automaton->state_count + 1))
        automaton->states[automaton->state_count++] = state;
}

/* Follows only the edges that have a character of `set`. */
static bool link_back(const struct automaton *automaton, struct terms *terms, uint32_t set,
                      struct back_links *back)
{
    if (terms->budget->failed || !back_links_start(terms->budget, back, automaton->state_count))
        return false;
    for (uint32_t source = 0; source < automaton->state_count; source++) {
        const struct automaton_state *state = &automaton->states[source];
        for (size_t i = 0; i < state->edge_count; i++) {
            struct automaton_edge edge = automaton->edges[state->first_edge + i];
            if (charset_intersection(&terms->charsets, edge.set, set) != NO_CHARACTERS)
                back_links_add(terms->budget, back, source, edge.target);
        }
    }
    return !terms->budget->failed;
}

static void measure_distances(struct automaton *automaton, struct terms *terms)
{
    SCOPED_BACK_LINKS back = {0};
    if (!link_back(automaton, terms, ALL_CHARACTERS, &back))
        return;
    SCOPED_WORDS queue = {0};
    for (uint32_t state = 0; state < automaton->state_count; state++)
        if (automaton->states[state].distance == 0)
            words_push(terms->budget, &queue, state);
    for (size_t i = 0; i < queue.count; i++) {
        uint32_t target = queue.items[i];
        for (uint32_t link = back.first.items[target]; link != NO_ID;
             link = back.links[link].next) {
            uint32_t source = back.links[link].source;
            if (automaton->states[source].distance != NO_ID)
                continue;
            automaton->states[source].distance = automaton->states[target].distance + 1;
            words_push(terms->budget, &queue, source);
        }
    }
}

struct automaton automaton_build(struct terms *terms, uint32_t term)
{
    struct automaton automaton = {0};
    SCOPED_DERIVER deriver = {.terms = terms};
    struct intern_table known = {.budget = terms->budget};
    intern(&known, (uint32_t[]){term, true}, 2);
    while (automaton.state_count < known.count && !terms->budget->failed)
        add_state(&automaton, &deriver, &known);
    intern_table_release(&known);
    measure_distances(&automaton, terms);
    return automaton;
}

void automaton_release(struct automaton *automaton)
{
    free(automaton->states);
    free(automaton->edges);
}

static bool takes_each_character(const struct automaton *automaton, struct terms *terms,
                                 const struct automaton_state *state, uint32_t set, bool bounded)
{
    for (size_t i = 0; i < state->edge_count; i++) {
        struct automaton_edge edge = automaton->edges[state->first_edge + i];
        uint32_t distance = automaton->states[edge.target].distance;
        bool can_match = distance != NO_ID;
        bool nears_match = distance == 0 || distance < state->distance;
        if (bounded ? nears_match : can_match)
            set = charset_difference(&terms->charsets, set, edge.set);
    }
    return set == NO_CHARACTERS;
}

void automaton_find_open_states(const struct automaton *automaton, struct terms *terms,
                                uint32_t set, bool bounded, struct words *open)
{
    SCOPED_BACK_LINKS back = {0};
    if (!link_back(automaton, terms, set, &back) ||
        !words_fill(terms->budget, open, automaton->state_count, true))
        return;
    SCOPED_WORDS closed = {0};
    for (uint32_t state = 0; state < automaton->state_count; state++) {
        open->items[state] =
            takes_each_character(automaton, terms, &automaton->states[state], set, bounded);
        if (!open->items[state])
            words_push(terms->budget, &closed, state);
    }
    while (closed.count > 0) {
        uint32_t target = closed.items[--closed.count];
        for (uint32_t link = back.first.items[target]; link != NO_ID;
             link = back.links[link].next) {
            uint32_t source = back.links[link].source;
            if (open->items[source])
                words_push(terms->budget, &closed, source);
            open->items[source] = false;
        }
    }
}

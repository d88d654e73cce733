#include "runtime/text/grammar/program/emit.h"

#include <string.h>

#include "base/utf8.h"
#include "runtime/text/grammar/program/spelling.h"

enum {
    MOST_INDENTATION = 40
};

struct emitter {
    struct workshop *shop;
    const struct automaton *automaton;
    enum spelling spelling;
    uint32_t max_length;
    uint32_t next;
    struct words nodes; /* For each state. */
    struct words open;  /* For each state, in a JSON string. */
};

static uint32_t emit_state(struct emitter *emitter, uint32_t index)
{
    struct program *program = &emitter->shop->program;
    const struct automaton *automaton = emitter->automaton;
    const struct automaton_state *state = &automaton->states[index];
    uint32_t node = state->distance == 0 ? emitter->next : NODE_DEAD;
    for (size_t i = 0; i < state->edge_count; i++) {
        struct automaton_edge edge = automaton->edges[state->first_edge + i];
        uint32_t distance = automaton->states[edge.target].distance;
        if (distance >= emitter->max_length)
            continue;
        uint32_t step = spell_character(emitter->shop, edge.set, emitter->spelling,
                                        emitter->nodes.items[edge.target]);
        /* A character may come only if there is still room to finish after it. */
        if (emitter->max_length != UNBOUNDED)
            step = program_count(program, emitter->max_length - distance, step);
        node = program_fork(program, node, step);
    }
    if (index < emitter->open.count && emitter->open.items[index])
        return program_add(program, NODE_OPEN_STRING, emitter->max_length, node);
    return node;
}

static uint32_t emit_automaton(struct emitter emitter)
{
    struct workshop *shop = emitter.shop;
    size_t state_count = emitter.automaton->state_count;
    if (shop->budget.failed || emitter.automaton->states[0].distance > emitter.max_length)
        return NODE_DEAD;
    if (emitter.spelling == IN_JSON_STRING)
        automaton_find_open_states(emitter.automaton, &shop->terms,
                                   unescaped_characters(&shop->terms.charsets),
                                   emitter.max_length != UNBOUNDED, &emitter.open);
    for (size_t i = 0; i < state_count; i++)
        words_push(&shop->budget, &emitter.nodes, program_declare(&shop->program));
    for (uint32_t i = 0; i < state_count && !shop->budget.failed; i++)
        program_define(&shop->program, emitter.nodes.items[i], emit_state(&emitter, i));

    uint32_t start = emitter.nodes.count > 0 ? emitter.nodes.items[0] : NODE_DEAD;
    words_release(&emitter.nodes);
    words_release(&emitter.open);
    return start;
}

uint32_t emit_text(struct workshop *shop, const struct automaton *automaton, uint32_t next)
{
    return emit_automaton((struct emitter){shop, automaton, AS_UTF8, UNBOUNDED, .next = next});
}

uint32_t emit_quoted(struct workshop *shop, const char *text, size_t length, uint32_t next)
{
    next = program_byte(&shop->program, '"', next);
    for (size_t at = length; at-- > 0 && next != NODE_DEAD;) {
        struct utf8_character character = utf8_decode(text + at, length - at);
        if (character.status != UTF8_OK)
            continue; /* The middle of a character. */
        uint32_t set = charset_only(&shop->terms.charsets, character.code_point);
        next = spell_character(shop, set, IN_JSON_STRING, next);
    }
    return program_byte(&shop->program, '"', next);
}

int32_t marker_token(const struct workshop *shop, const char *marker)
{
    int32_t id = tokenizer_find_added(shop->tokenizer, marker);
    return tokenizer_is_control(shop->tokenizer, id) ? id : NO_TOKEN;
}

uint32_t emit_marker(struct workshop *shop, const char *marker, uint32_t next)
{
    int32_t token = *marker ? marker_token(shop, marker) : NO_TOKEN;
    if (token != NO_TOKEN)
        return program_add(&shop->program, NODE_TOKEN, (uint32_t)token, next);
    for (size_t at = strlen(marker); at-- > 0;)
        next = program_byte(&shop->program, marker[at], next);
    return next;
}

static uint32_t space_rule(struct workshop *shop)
{
    uint32_t known = intern(&shop->rules, (uint32_t[]){RULE_SPACE}, 1);
    if (intern_value(&shop->rules, known) != NO_ID)
        return intern_value(&shop->rules, known);
    struct program *program = &shop->program;
    uint32_t indented = program_declare(program);
    uint32_t space = program_byte(program, ' ', indented);
    uint32_t deeper = program_fork(program, space, program_byte(program, '\t', indented));
    deeper = program_count(program, MOST_INDENTATION, deeper);
    program_define(program, indented, program_fork(program, NODE_RETURN, deeper));
    uint32_t new_line = program_byte(program, '\n', indented);
    uint32_t rule = program_fork(program, new_line, program_byte(program, ' ', NODE_RETURN));
    return intern_set_value(&shop->rules, known, rule);
}

uint32_t emit_space(struct workshop *shop, uint32_t next)
{
    return program_fork(&shop->program, next,
                        program_add(&shop->program, NODE_CALL, space_rule(shop), next));
}

uint32_t string_rule(struct workshop *shop, uint32_t term, uint32_t max_length)
{
    uint32_t known = intern(&shop->rules, (uint32_t[]){RULE_STRING, term, max_length}, 3);
    if (intern_value(&shop->rules, known) != NO_ID)
        return intern_value(&shop->rules, known);
    SCOPED_AUTOMATON automaton = automaton_build(&shop->terms, term);
    uint32_t close = program_byte(&shop->program, '"', NODE_RETURN);
    uint32_t body = emit_automaton(
        (struct emitter){shop, &automaton, IN_JSON_STRING, max_length, .next = close});
    return intern_set_value(&shop->rules, known, program_byte(&shop->program, '"', body));
}

uint32_t bare_value_rule(struct workshop *shop, uint32_t term)
{
    uint32_t known = intern(&shop->rules, (uint32_t[]){RULE_BARE_VALUE, term}, 2);
    if (intern_value(&shop->rules, known) != NO_ID)
        return intern_value(&shop->rules, known);
    SCOPED_AUTOMATON automaton = automaton_build(&shop->terms, term);
    return intern_set_value(&shop->rules, known, emit_text(shop, &automaton, NODE_RETURN));
}

uint32_t fenced_string_rule(struct workshop *shop, struct fence fence, uint32_t term,
                            uint32_t max_length)
{
    struct terms *terms = &shop->terms;
    uint32_t closing = term_literal(terms, fence.close, strlen(fence.close));
    uint32_t known = intern(&shop->rules, (uint32_t[]){RULE_FENCED, term, max_length, closing}, 4);
    if (intern_value(&shop->rules, known) != NO_ID)
        return intern_value(&shop->rules, known);
    uint32_t holding =
        term_concat(terms, TERM_ANYTHING, term_concat(terms, closing, TERM_ANYTHING));
    SCOPED_AUTOMATON automaton =
        automaton_build(terms, term_and(terms, term, term_not(terms, holding)));
    uint32_t node = emit_marker(shop, fence.padding, emit_marker(shop, fence.close, NODE_RETURN));
    node = emit_automaton((struct emitter){shop, &automaton, AS_UTF8, max_length, .next = node});
    node = emit_marker(shop, fence.open, emit_marker(shop, fence.padding, node));
    return intern_set_value(&shop->rules, known, node);
}

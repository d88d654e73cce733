/* Composes a grammar. A part is checked and prepared when it is made, and turned into nodes at
 * each place where the root uses it. */
#include <string.h>

#include "base/utf8.h"
#include "runtime/text/grammar/compiled.h"
#include "runtime/text/grammar/emit.h"
#include "runtime/text/grammar/regex.h"
#include "runtime/text/grammar/schema.h"
#include "runtime/text/grammar/token_index.h"

enum {
    COMPILE_STEPS = 20 * 1000 * 1000,
    COMPILE_BYTES = 96 << 20,
};

enum part_kind {
    PART_ALTERNATIVES, /* Of the parts in `items`. With none, it matches nothing. */
    PART_SEQUENCE,
    PART_REPEAT, /* Of the part `argument`. */
    PART_TEXT,
    PART_RULES, /* Any of the rules in `items`. */
    PART_TOKEN,
    PART_SPACE,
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

static void part_release(struct part *part)
{
    words_release(&part->items);
    automaton_release(&part->text);
}

struct grammar_builder *grammar_builder_new(const struct grammar_vocabulary *vocabulary,
                                            struct error *err)
{
    SCOPED(grammar_builder) *builder = calloc(1, sizeof *builder);
    if (!builder) {
        error_out_of_memory(err);
        return NULL;
    }
    builder->vocabulary = vocabulary;
    struct workshop *shop = &builder->shop;
    shop->budget = (struct budget){
        .steps_left = COMPILE_STEPS,
        .bytes_left = COMPILE_BYTES,
        .when_spent = "the constraint is too large or too complex to compile",
    };
    shop->rules.budget = &shop->budget;
    terms_start(&shop->terms, &shop->budget);
    program_start(&shop->program, &shop->budget);
    return grammar_builder_check(builder, err) ? MOVE(builder) : NULL;
}

void grammar_builder_free(struct grammar_builder *builder)
{
    if (!builder)
        return;
    for (size_t i = 0; i < builder->part_count; i++)
        part_release(&builder->parts[i]);
    free(builder->parts);
    terms_release(&builder->shop.terms);
    program_release(&builder->shop.program);
    intern_table_release(&builder->shop.rules);
    free(builder);
}

bool grammar_builder_check(const struct grammar_builder *builder, struct error *err)
{
    return budget_check(&builder->shop.budget, err);
}

static struct grammar_part add_part(struct grammar_builder *builder, struct part part)
{
    struct budget *budget = &builder->shop.budget;
    const size_t steps_for_its_memory = 100;
    if (!budget_spend(budget, steps_for_its_memory) ||
        !BUDGET_RESERVE(budget, builder->parts, builder->part_capacity, builder->part_count + 1)) {
        part_release(&part);
        return (struct grammar_part){0};
    }
    builder->parts[builder->part_count] = part;
    return (struct grammar_part){(uint32_t)builder->part_count++};
}

static struct grammar_part add_text(struct grammar_builder *builder, uint32_t term)
{
    return add_part(builder,
                    (struct part){PART_TEXT, .text = automaton_build(&builder->shop.terms, term)});
}

static uint32_t checked_literal(struct grammar_builder *builder, const char *text, size_t length)
{
    if (!utf8_is_valid(text, length))
        budget_fail(&builder->shop.budget, ERROR_INVALID, "a literal is not UTF-8");
    return term_literal(&builder->shop.terms, text, length);
}

struct grammar_part grammar_literal(struct grammar_builder *builder, const char *text,
                                    size_t length)
{
    return add_text(builder, checked_literal(builder, text, length));
}

struct grammar_part grammar_choice(struct grammar_builder *builder, const json_t *strings)
{
    struct budget *budget = &builder->shop.budget;
    SCOPED_WORDS options = {0};
    for (size_t i = 0; json_is_string(json_array_get(strings, i)); i++) {
        const json_t *string = json_array_get(strings, i);
        words_push(budget, &options,
                   checked_literal(builder, json_string_value(string), json_string_length(string)));
    }
    if (options.count == 0 || options.count < json_array_size(strings))
        budget_fail(budget, ERROR_INVALID, "a choice must be a list of one or more strings");
    return add_text(builder, term_or_all(&builder->shop.terms, &options));
}

struct grammar_part grammar_regex(struct grammar_builder *builder, const char *pattern,
                                  size_t length)
{
    return add_text(builder, regex_whole(&builder->shop.terms, pattern, length));
}

struct grammar_part grammar_json_schema(struct grammar_builder *builder, const json_t *schema)
{
    struct part part = {.kind = PART_RULES};
    compile_schema(&builder->shop, schema, &part.items);
    return add_part(builder, part);
}

struct grammar_part grammar_json_object(struct grammar_builder *builder)
{
    SCOPED_JSON *schema = json_pack("{s:s}", "type", "object");
    if (!schema)
        budget_fail(&builder->shop.budget, ERROR_MEMORY, "out of memory");
    return grammar_json_schema(builder, schema);
}

struct grammar_part grammar_space(struct grammar_builder *builder)
{
    return add_part(builder, (struct part){.kind = PART_SPACE});
}

struct grammar_part grammar_token(struct grammar_builder *builder, int32_t id)
{
    if (id < 0 || (uint32_t)id >= builder->vocabulary->size)
        budget_fail(&builder->shop.budget, ERROR_INVALID, "the model has no token %d", id);
    return add_part(builder, (struct part){PART_TOKEN, .argument = (uint32_t)id});
}

static int32_t find_control_token(const struct grammar_builder *builder, const char *marker)
{
    const struct tokenizer *tokenizer = builder->vocabulary->tokenizer;
    int32_t id = tokenizer_find_added(tokenizer, marker);
    return tokenizer_is_control(tokenizer, id) ? id : NO_TOKEN;
}

struct grammar_part grammar_marker(struct grammar_builder *builder, const char *marker)
{
    int32_t id = find_control_token(builder, marker);
    return id != NO_TOKEN ? grammar_token(builder, id)
                          : grammar_literal(builder, marker, strlen(marker));
}

static uint32_t ending_with(struct grammar_builder *builder, const char *marker)
{
    return term_concat(&builder->shop.terms, TERM_ANYTHING,
                       checked_literal(builder, marker, strlen(marker)));
}

struct grammar_part grammar_text_without(struct grammar_builder *builder, const char *marker)
{
    struct terms *terms = &builder->shop.terms;
    uint32_t ending = marker ? ending_with(builder, marker) : TERM_NOTHING;
    return add_text(builder, term_not(terms, term_concat(terms, ending, TERM_ANYTHING)));
}

struct grammar_part grammar_text_through(struct grammar_builder *builder, const char *marker)
{
    if (find_control_token(builder, marker) != NO_TOKEN)
        return GRAMMAR_SEQUENCE(builder, grammar_text_without(builder, marker),
                                grammar_marker(builder, marker));
    struct terms *terms = &builder->shop.terms;
    uint32_t ending = ending_with(builder, marker);
    uint32_t more = term_repeat(terms, term_character(terms, ALL_CHARACTERS), 1, UNBOUNDED);
    uint32_t going_past = term_concat(terms, ending, more);
    return add_text(builder, term_and(terms, ending, term_not(terms, going_past)));
}

static struct grammar_part add_list(struct grammar_builder *builder, enum part_kind kind,
                                    const struct grammar_part *parts, size_t count)
{
    struct part list = {.kind = kind};
    for (size_t i = 0; i < count; i++)
        words_push(&builder->shop.budget, &list.items, parts[i].index);
    return add_part(builder, list);
}

struct grammar_part grammar_sequence(struct grammar_builder *builder,
                                     const struct grammar_part *parts, size_t count)
{
    return add_list(builder, PART_SEQUENCE, parts, count);
}

struct grammar_part grammar_alternatives(struct grammar_builder *builder,
                                         const struct grammar_part *parts, size_t count)
{
    return add_list(builder, PART_ALTERNATIVES, parts, count);
}

struct grammar_part grammar_repeat(struct grammar_builder *builder, struct grammar_part part,
                                   uint32_t least, uint32_t most)
{
    if (least > most)
        return add_list(builder, PART_ALTERNATIVES, NULL, 0);
    return add_part(
        builder, (struct part){PART_REPEAT, .argument = part.index, .least = least, .most = most});
}

static uint32_t emit_part(struct grammar_builder *builder, uint32_t index, uint32_t next);

static uint32_t emit_repeat(struct grammar_builder *builder, const struct part *part, uint32_t next)
{
    struct program *program = &builder->shop.program;
    uint32_t node = next;
    uint32_t rounds = part->most;
    if (part->most == GRAMMAR_UNBOUNDED) {
        node = program_declare(program);
        program_define(program, node,
                       program_fork(program, next, emit_part(builder, part->argument, node)));
        rounds = part->least;
    }
    while (rounds-- > 0 && !builder->shop.budget.failed)
        node = program_fork(program, rounds >= part->least ? next : NODE_DEAD,
                            emit_part(builder, part->argument, node));
    return node;
}

static uint32_t emit_by_kind(struct grammar_builder *builder, const struct part *part,
                             uint32_t next)
{
    struct workshop *shop = &builder->shop;
    uint32_t node = NODE_DEAD;
    switch (part->kind) {
    case PART_ALTERNATIVES:
        for (size_t i = 0; i < part->items.count; i++)
            node =
                program_fork(&shop->program, node, emit_part(builder, part->items.items[i], next));
        return node;
    case PART_SEQUENCE:
        for (size_t i = part->items.count; i-- > 0;)
            next = emit_part(builder, part->items.items[i], next);
        return next;
    case PART_REPEAT:
        return emit_repeat(builder, part, next);
    case PART_TEXT:
        return emit_text(shop, &part->text, next);
    case PART_RULES:
        return call_any_rule(&shop->program, part->items.items, part->items.count, next);
    case PART_TOKEN:
        return program_add(&shop->program, NODE_TOKEN, part->argument, next);
    case PART_SPACE:
        return emit_space(shop, next);
    }
    return node;
}

static uint32_t emit_part(struct grammar_builder *builder, uint32_t index, uint32_t next)
{
    if (!budget_enter(&builder->shop.budget))
        return NODE_DEAD;
    uint32_t node = emit_by_kind(builder, &builder->parts[index], next);
    budget_leave(&builder->shop.budget);
    return node;
}

struct grammar *grammar_compile(struct grammar_builder *builder, struct grammar_part root,
                                struct error *err)
{
    struct workshop *shop = &builder->shop;
    struct program *program = &shop->program;
    uint32_t start = emit_part(builder, root.index, NODE_RETURN);
    if (!shop->budget.failed)
        program_finish(program, start);
    if (!shop->budget.failed && program->nodes[start].kind == NODE_DEAD)
        budget_fail(&shop->budget, ERROR_INVALID, "no output can satisfy the constraint");
    if (!grammar_builder_check(builder, err))
        return NULL;

    SCOPED(grammar) *grammar = calloc(1, sizeof *grammar);
    if (grammar)
        *grammar =
            (struct grammar){builder->vocabulary, calloc(program->count, sizeof(struct node)),
                             program->count, start};
    if (!grammar || !grammar->nodes) {
        error_out_of_memory(err);
        return NULL;
    }
    memcpy(grammar->nodes, program->nodes, program->count * sizeof(struct node));
    return MOVE(grammar);
}

void grammar_free(struct grammar *grammar)
{
    if (grammar)
        free(grammar->nodes);
    free(grammar);
}

size_t grammar_memory_bytes(const struct grammar *grammar)
{
    return sizeof *grammar + grammar->node_count * sizeof *grammar->nodes;
}

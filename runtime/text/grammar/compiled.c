/* Compiles a grammar: turns each part into nodes, at each place where the root uses it. */
#include "runtime/text/grammar/compiled.h"

#include <string.h>

#include "runtime/text/grammar/parts.h"
#include "runtime/text/grammar/program/emit.h"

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
        return program_call_any(&shop->program, part->items.items, part->items.count, next);
    case PART_TOKEN:
        return program_add(&shop->program, NODE_TOKEN, part->argument, next);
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

static void refuse_unsatisfiable(struct workshop *shop)
{
    const char *remark = shop->terms.omits_large_number
                             ? ", whose `const` or `enum` has a number too large to write exactly"
                             : "";
    budget_fail(&shop->budget, ERROR_INVALID, "no output can satisfy the constraint%s", remark);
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
        refuse_unsatisfiable(shop);
    if (!grammar_builder_check(builder, err))
        return NULL;

    SCOPED_MEMORY struct node *nodes = calloc(program->count, sizeof *nodes);
    struct grammar *grammar = nodes ? malloc(sizeof *grammar) : NULL;
    if (!grammar) {
        error_out_of_memory(err);
        return NULL;
    }
    memcpy(nodes, program->nodes, program->count * sizeof *nodes);
    *grammar = (struct grammar){builder->vocabulary, MOVE(nodes), program->count, start};
    return grammar;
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

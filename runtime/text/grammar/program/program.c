#include "runtime/text/grammar/program/program.h"

#include "runtime/text/grammar/storage/back_links.h"

static uint32_t add_node(struct program *program, struct node node)
{
    if (!budget_spend(program->budget, 1) ||
        !BUDGET_RESERVE(program->budget, program->nodes, program->capacity, program->count + 1))
        return NODE_DEAD;
    program->nodes[program->count] = node;
    return (uint32_t)program->count++;
}

void program_start(struct program *program, struct budget *budget)
{
    *program = (struct program){.budget = budget};
    add_node(program, (struct node){.kind = NODE_DEAD});
    add_node(program, (struct node){.kind = NODE_RETURN});
}

void program_release(struct program *program)
{
    free(program->nodes);
}

uint32_t program_add(struct program *program, enum node_kind kind, uint32_t argument, uint32_t next)
{
    if (next == NODE_DEAD || (kind == NODE_CALL && argument == NODE_DEAD))
        return NODE_DEAD;
    return add_node(program, (struct node){.kind = kind, .next = next, .argument = argument});
}

uint32_t program_bytes(struct program *program, uint8_t low, uint8_t high, uint32_t next)
{
    if (next == NODE_DEAD || low > high)
        return NODE_DEAD;
    return add_node(program,
                    (struct node){.kind = NODE_BYTES, .low = low, .high = high, .next = next});
}

uint32_t program_byte(struct program *program, char byte, uint32_t next)
{
    return program_bytes(program, (uint8_t)byte, (uint8_t)byte, next);
}

uint32_t program_fork(struct program *program, uint32_t a, uint32_t b)
{
    if (a == NODE_DEAD || b == NODE_DEAD)
        return a == NODE_DEAD ? b : a;
    return program_add(program, NODE_FORK, a, b);
}

uint32_t program_call_any(struct program *program, const uint32_t *rules, size_t count,
                          uint32_t next)
{
    uint32_t node = NODE_DEAD;
    for (size_t i = 0; i < count && next != NODE_DEAD; i++)
        node = program_fork(program, node, program_add(program, NODE_CALL, rules[i], next));
    return node;
}

uint32_t program_count(struct program *program, uint32_t limit, uint32_t next)
{
    if (limit == UINT32_MAX)
        return next;
    return limit == 0 ? NODE_DEAD : program_add(program, NODE_COUNT, limit, next);
}

uint32_t program_declare(struct program *program)
{
    return add_node(program, (struct node){.kind = NODE_DEAD});
}

void program_define(struct program *program, uint32_t declared, uint32_t node)
{
    if (!program->budget->failed)
        program->nodes[declared] =
            (struct node){.kind = NODE_FORK, .next = node, .argument = NODE_DEAD};
}

static void remove_dead_ends(struct program *program, const struct back_links *back)
{
    struct budget *budget = program->budget;
    SCOPED_WORDS missing = {0}; /* How many more of a node's successors must prove to be alive. */
    if (!words_fill(budget, &missing, program->count, 1))
        return;
    for (size_t id = 0; id < program->count; id++)
        if (program->nodes[id].kind == NODE_CALL)
            missing.items[id] = 2; /* Its rule, and what follows it. */

    SCOPED_WORDS alive = {0};
    missing.items[NODE_RETURN] = 0;
    words_push(budget, &alive, NODE_RETURN);
    while (alive.count > 0) {
        uint32_t target = alive.items[--alive.count];
        for (uint32_t link = back->first.items[target]; link != NO_ID;
             link = back->links[link].next) {
            uint32_t source = back->links[link].source;
            if (missing.items[source] > 0 && --missing.items[source] == 0)
                words_push(budget, &alive, source);
        }
    }
    for (size_t id = 0; id < program->count; id++)
        if (missing.items[id] > 0)
            program->nodes[id].kind = NODE_DEAD;
}

/* Where a call returns is a join too, since one caller can be in several frames. */
static void mark_joins(struct program *program, const struct back_links *back)
{
    for (uint32_t id = NODE_RETURN + 1; id < program->count; id++) {
        uint32_t link = back->first.items[id];
        if (link == NO_ID)
            continue;
        const struct node *source = &program->nodes[back->links[link].source];
        program->nodes[id].is_join =
            back->links[link].next != NO_ID || (source->kind == NODE_CALL && source->next == id);
    }
}

void program_finish(struct program *program, uint32_t start)
{
    struct budget *budget = program->budget;
    SCOPED_BACK_LINKS back = {0};
    if (!back_links_start(budget, &back, program->count))
        return;
    for (uint32_t id = NODE_RETURN + 1; id < program->count; id++) {
        const struct node *node = &program->nodes[id];
        back_links_add(budget, &back, id, node->next);
        if (node->kind == NODE_FORK || node->kind == NODE_CALL)
            back_links_add(budget, &back, id, node->argument);
    }
    mark_joins(program, &back);
    program->nodes[start].is_join = start != NODE_RETURN;
    remove_dead_ends(program, &back);
}

#include "runtime/text/grammar/schema/array.h"

#include "base/arithmetic.h"
#include "runtime/text/grammar/program/emit.h"

static uint32_t emit_item(struct schema_compiler *compiler, const struct conjunction *branch,
                          size_t index, uint32_t next)
{
    struct workshop *shop = compiler->shop;
    struct conjunction item = conjunction_for_item(&shop->budget, branch, index);
    uint32_t value = emit_space(shop, emit_value(compiler, &item, next));
    return index == 0 ? value : program_byte(&shop->program, ',', value);
}

/* Items that are required or have their own schema get their own nodes. The rest share a loop. */
uint32_t array_rule(struct schema_compiler *compiler, const struct conjunction *branch)
{
    struct workshop *shop = compiler->shop;
    struct program *program = &shop->program;
    size_t least = conjunction_least(branch, "minItems");
    size_t most = conjunction_most(branch, "maxItems");
    if (least > most)
        return NODE_DEAD;
    size_t distinct = MAX(conjunction_prefix_length(branch), MAX(least, 1));
    distinct = MIN(distinct, most);

    uint32_t close = emit_space(shop, program_byte(program, ']', NODE_RETURN));
    uint32_t rest = close;
    if (distinct < most) {
        rest = program_declare(program);
        uint32_t room = most == UNBOUNDED ? UNBOUNDED : (uint32_t)(most - distinct);
        uint32_t another =
            program_count(program, room, emit_item(compiler, branch, distinct, rest));
        program_define(program, rest, program_fork(program, close, another));
    }
    for (size_t index = distinct; index-- > 0 && !shop->budget.failed;)
        rest = program_fork(program, index >= least ? close : NODE_DEAD,
                            emit_item(compiler, branch, index, rest));
    return program_byte(program, '[', rest);
}

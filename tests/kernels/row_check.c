#include "tests/kernels/row_check.h"

#include "base/arithmetic.h"

static const uint32_t all_sizes[] = {1, 2, 8, 9, 16, 17, 33, 63, 64, 65, 128, 129, 256, 257, 600};
static const uint32_t few_sizes[] = {1, 8, 64, 129, 257};

uint32_t most_rows(const struct variant *variant)
{
    return variant->cuda ? 2700 : 600;
}

static struct table run_batch(struct rig *rig, const struct row_check *check, uint32_t first,
                              uint32_t count)
{
    if (check->prepare)
        check->prepare(rig, check->pass.model, first, count);
    for (size_t i = 0; i < COUNT_OF(check->inputs); i++) {
        const struct row_input *input = &check->inputs[i];
        if (input->rows.values)
            rig_write(rig, input->role, table_part(input->rows, first, count));
    }
    struct batch batch = rig_lone_sequence(rig, first, count, check->output == LOGITS);
    if (check->tokens)
        batch.tokens = check->tokens + first;
    rig_step(rig, &batch, check->pass, NULL, NULL);

    struct table got = rig_table(rig, count, rig_width(rig, check->output));
    rig_read(rig, check->output, got);
    expect_close(rig, got, check->expected, first, "%s, %u rows from position %u", check->name,
                 count, first);
    return got;
}

void run_row_check(struct rig *rig, const struct row_check *check)
{
    uint32_t total = check->expected->row_count;
    struct table whole = run_batch(rig, check, 0, total);
    expect_same_as_twin(rig, whole, check->name);

    const uint32_t *sizes = check->few_batches ? few_sizes : all_sizes;
    size_t size_count = check->few_batches ? COUNT_OF(few_sizes) : COUNT_OF(all_sizes);
    for (size_t i = 0; i < size_count && sizes[i] < total; i++) {
        /* Each batch starts elsewhere, so that a row meets other lanes and no stale result. */
        uint32_t first = MIN(1 + (uint32_t)i % 5, total - sizes[i]);
        struct table got = run_batch(rig, check, first, sizes[i]);
        expect_same_bits(rig, got, table_part(whole, first, sizes[i]),
                         "%s, %u rows against their bits among %u", check->name, sizes[i], total);
    }
}

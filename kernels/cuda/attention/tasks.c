#include "kernels/cuda/attention/tasks.h"

#include <stdlib.h>

#include "kernels/cuda/sizes.h"

enum {
    FEWEST_TASK_QUERIES = 64 /* prefill_task_queries, on any card. */
};

/* Which sequences have their segments spread over blocks. */
struct spreading {
    uint32_t most_walked_pages;
    uint32_t most_parts;
    uint32_t parts_used;
};

size_t most_decode_tasks(const struct backend_config *config)
{
    return (size_t)config->limits.max_sequences + most_spread_parts(&config->shape);
}

size_t most_prefill_tasks(const struct backend_config *config)
{
    size_t queries = (size_t)config->limits.max_rows * config->shape.heads_per_kv;
    return config->limits.max_sequences + queries / FEWEST_TASK_QUERIES;
}

/* A sequence is spread if walking it would keep one block busy well after the others. */
static uint32_t most_walked_pages(const struct batch *batch, const struct backend_shape *shape,
                                  const struct card *card)
{
    uint64_t pages = 0;
    for (uint32_t i = 0; i < batch->sequence_count; i++)
        if (batch->sequences[i].row_count == 1)
            pages += sequence_table_length(&batch->sequences[i]);
    pages *= decode_blocks_per_task(shape->kv_heads, shape->heads_per_kv);
    uint64_t fair_share = pages / decode_block_count(card);
    return (uint32_t)MAX(fair_share * 3 / 2, SEGMENT_PAGES + 2);
}

static void add_decode(struct attention_tasks *tasks, const struct batch_sequence *sequence,
                       struct spreading *spreading)
{
    struct decode_task task = {
        .row = sequence->first_row,
        .position = sequence->first_position,
        .tables = page_tables_of(sequence, tasks->first_table_word),
        .first_part = WALKED,
    };
    uint32_t count = 1;
    uint32_t segments = DIVIDE_UP(task.tables.length, SEGMENT_PAGES);
    if (task.tables.length > spreading->most_walked_pages &&
        spreading->parts_used + segments <= spreading->most_parts) {
        task.first_part = (int32_t)spreading->parts_used;
        spreading->parts_used += segments;
        count = segments;
    }
    for (; task.segment < count; task.segment++) {
        if (tasks->decode)
            tasks->decode[tasks->decode_count] = task;
        tasks->decode_count++;
    }
}

static void add_prefill(struct attention_tasks *tasks, const struct batch_sequence *sequence,
                        uint32_t heads_per_kv, uint32_t task_queries)
{
    struct prefill_task task = {
        .first_row = sequence->first_row,
        .row_count = sequence->row_count,
        .first_position = sequence->first_position,
        .tables = page_tables_of(sequence, tasks->first_table_word),
    };
    /* Later queries see more keys, and long tasks should start first. */
    uint32_t count = DIVIDE_UP(task.row_count * heads_per_kv, task_queries);
    while (count--) {
        task.first_query = count * task_queries;
        if (tasks->prefill)
            tasks->prefill[tasks->prefill_count] = task;
        tasks->prefill_count++;
    }
}

static uint32_t pages_in_task(const struct decode_task *task)
{
    if (task->first_part == WALKED)
        return task->tables.length;
    return MIN(task->tables.length - task->segment * SEGMENT_PAGES, SEGMENT_PAGES);
}

/* Blocks take tasks in turn, so the longest go first. */
static int compare_lengths(const void *first, const void *second)
{
    return (int)pages_in_task(second) - (int)pages_in_task(first);
}

void attention_tasks_divide(const struct batch *batch, const struct backend_shape *shape,
                            const struct card *card, struct attention_tasks *tasks)
{
    struct spreading spreading = {
        .most_walked_pages = most_walked_pages(batch, shape, card),
        .most_parts = most_spread_parts(shape),
    };
    tasks->decode_count = 0;
    tasks->prefill_count = 0;
    for (uint32_t i = 0; i < batch->sequence_count; i++) {
        const struct batch_sequence *sequence = &batch->sequences[i];
        if (sequence->row_count == 1)
            add_decode(tasks, sequence, &spreading);
        else
            add_prefill(tasks, sequence, shape->heads_per_kv, prefill_task_queries(card));
    }
    if (tasks->decode)
        qsort(tasks->decode, tasks->decode_count, sizeof *tasks->decode, compare_lengths);
}

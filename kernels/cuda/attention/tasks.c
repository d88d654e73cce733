#include "kernels/cuda/attention/tasks.h"

#include <stdlib.h>

#include "kernels/cuda/sizes.h"

enum {
    FEWEST_TASK_QUERIES = 64 /* prefill_task_queries, on any card. */
};

/* Decode tasks so far, and which rows have their segments spread over blocks. */
struct division {
    struct decode_task *tasks; /* NULL to count them. */
    uint32_t count;
    uint32_t most_walked_pages;
    uint32_t most_parts;
    uint32_t parts_used;
};

size_t most_decode_tasks(const struct backend_config *config)
{
    return (size_t)most_run_rows(&config->limits) + most_spread_parts(&config->cache);
}

size_t most_prefill_tasks(const struct backend_config *config)
{
    size_t tasks = 0;
    for (uint32_t i = 0; i < config->cache.group_count; i++) {
        size_t queries = (size_t)config->limits.max_rows * config->cache.groups[i].heads.per_kv;
        tasks += config->limits.max_sequences + queries / FEWEST_TASK_QUERIES;
    }
    return tasks;
}

/* A row is spread if walking it would keep one block busy well after the others, in the group that
 * has the fewest blocks to share. `pages` are those of all rows. */
static uint32_t most_walked_pages(const struct card *card, const struct cache_layout *cache,
                                  uint64_t pages)
{
    uint64_t fair_share = UINT64_MAX;
    for (uint32_t i = 0; i < cache->group_count; i++) {
        const struct cache_group *group = &cache->groups[i];
        uint32_t blocks = decode_block_count(card, group->heads, group->padded_head_size,
                                             group->element == ELEMENT_E4M3);
        fair_share = MIN(fair_share, pages * decode_blocks_per_task(group->heads) / blocks);
    }
    return (uint32_t)MAX(fair_share * 3 / 2, SEGMENT_PAGES + 2);
}

/* Adds the tasks of a row, whose position may yet turn out lower. */
static void add_row(struct division *division, struct decode_task task)
{
    uint32_t pages = pages_for(task.position + 1);
    uint32_t segments = DIVIDE_UP(pages, SEGMENT_PAGES);
    if (pages > division->most_walked_pages &&
        division->parts_used + segments <= division->most_parts) {
        task.first_part = (int32_t)division->parts_used;
        division->parts_used += segments;
    } else {
        task.first_part = WALKED;
        segments = 1;
    }
    for (; division->tasks && task.segment < segments; task.segment++)
        division->tasks[division->count + task.segment] = task;
    division->count += segments;
}

static uint32_t pages_in_task(const struct decode_task *task)
{
    if (task->first_part == WALKED)
        return task->tables.length;
    return MIN(task->tables.length - task->segment * SEGMENT_PAGES, SEGMENT_PAGES);
}

/* Blocks take tasks in turn, so the longest go first. Those with the same pages go together. */
static int compare_tasks(const void *left, const void *right)
{
    const struct decode_task *first = left;
    const struct decode_task *second = right;
    if (pages_in_task(first) != pages_in_task(second))
        return (int)pages_in_task(second) - (int)pages_in_task(first);
    if (first->tables.first != second->tables.first)
        return (int)first->tables.first - (int)second->tables.first;
    return (int)first->segment - (int)second->segment;
}

static uint32_t finish_division(const struct division *division)
{
    if (division->tasks)
        qsort(division->tasks, division->count, sizeof *division->tasks, compare_tasks);
    return division->count;
}

uint32_t divide_decode(const struct task_source *source, const struct cache_layout *cache,
                       struct decode_task *tasks)
{
    const struct batch *batch = source->batch;
    uint64_t pages = 0;
    for (uint32_t i = 0; i < batch->sequence_count; i++) {
        const struct batch_sequence *sequence = &batch->sequences[i];
        if (sequence_is_run(sequence))
            pages += (uint64_t)sequence->row_count * sequence_table_length(sequence);
    }
    struct division division = {
        .tasks = tasks,
        .most_walked_pages = most_walked_pages(source->card, cache, pages),
        .most_parts = most_spread_parts(cache),
    };
    for (uint32_t i = 0; i < batch->sequence_count; i++) {
        const struct batch_sequence *sequence = &batch->sequences[i];
        for (uint32_t row = 0; sequence_is_run(sequence) && row < sequence->row_count; row++)
            add_row(&division, (struct decode_task){
                                   .row = sequence->first_row + row,
                                   .position = sequence->first_position + row,
                                   .tables = page_tables_of(sequence, source->first_table_word),
                                   .earlier_rows = (uint16_t)row,
                               });
    }
    return finish_division(&division);
}

uint32_t divide_reaches(const struct task_source *source, const struct cache_layout *cache,
                        struct decode_task *tasks)
{
    const struct batch *batch = source->batch;
    uint64_t pages = 0;
    for (uint32_t i = 0; i < batch->sequence_count; i++)
        pages += batch->sequences[i].reach > 0 ? sequence_table_length(&batch->sequences[i]) : 0;
    struct division division = {
        .tasks = tasks,
        .most_walked_pages = most_walked_pages(source->card, cache, pages),
        .most_parts = most_spread_parts(cache) / (batch->draft_depth + 1),
    };
    for (uint32_t i = 0; i < batch->sequence_count; i++) {
        const struct batch_sequence *sequence = &batch->sequences[i];
        if (sequence->reach > 0)
            add_row(&division, (struct decode_task){
                                   .row = i,
                                   .position = sequence_table_length(sequence) * PAGE_TOKENS - 1,
                                   .tables = page_tables_of(sequence, source->first_table_word),
                               });
    }
    return finish_division(&division);
}

/* Among the others, later queries see more keys, and long tasks should start first. */
static int compare_prefill_tasks(const void *left, const void *right, void *heads_per_kv)
{
    const struct prefill_task *first = left;
    const struct prefill_task *second = right;
    if (first->has_output != second->has_output)
        return second->has_output - first->has_output;
    uint32_t per_kv = *(const uint32_t *)heads_per_kv;
    return (int)(second->first_position + second->first_query / per_kv) -
           (int)(first->first_position + first->first_query / per_kv);
}

/* The tasks come in the order of their rows, as the outputs do. */
static void mark_outputs(const struct task_source *source, uint32_t heads_per_kv,
                         struct prefill_task *tasks, uint32_t count)
{
    const uint32_t *output = source->batch->output_rows;
    uint32_t left = source->batch->output_count;
    for (struct prefill_task *task = tasks; task < tasks + count; task++) {
        uint32_t last_query = task->first_query + prefill_task_queries(source->card) - 1;
        uint32_t last_row = task->first_row + MIN(last_query / heads_per_kv, task->row_count - 1);
        for (; left > 0 && *output < task->first_row + task->first_query / heads_per_kv; left--)
            output++;
        task->has_output = left > 0 && *output <= last_row;
    }
}

uint32_t divide_prefill(const struct task_source *source, uint32_t heads_per_kv,
                        struct prefill_task *tasks)
{
    uint32_t task_queries = prefill_task_queries(source->card);
    uint32_t count = 0;
    for (uint32_t i = 0; i < source->batch->sequence_count; i++) {
        const struct batch_sequence *sequence = &source->batch->sequences[i];
        if (sequence_is_run(sequence))
            continue;
        struct prefill_task task = {
            .first_row = sequence->first_row,
            .row_count = sequence->row_count,
            .first_position = sequence->first_position,
            .tables = page_tables_of(sequence, source->first_table_word),
        };
        uint32_t parts = DIVIDE_UP(task.row_count * heads_per_kv, task_queries);
        for (uint32_t part = 0; tasks && part < parts; part++) {
            task.first_query = part * task_queries;
            tasks[count + part] = task;
        }
        count += parts;
    }
    if (tasks) {
        mark_outputs(source, heads_per_kv, tasks, count);
        qsort_r(tasks, count, sizeof *tasks, compare_prefill_tasks, &heads_per_kv);
    }
    return count;
}

#include "kernels/cuda/upload.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/cuda/sizes.h"

enum {
    ALIGNMENT = 16,
    MOST_ARRAYS = 8,
    FEWEST_TASK_QUERIES = 64,
    /* The pool's size is not known when memory is planned. No card holds more pages. */
    MOST_PAGE_CHANGES = 1 << 20,
};

static size_t mask_bytes(const struct backend_config *config)
{
    return DIVIDE_UP(backend_vocabulary(config), 32) * sizeof(uint32_t);
}

size_t batch_upload_capacity(const struct backend_config *config)
{
    size_t sequences = config->max_sequences;
    size_t queries = (size_t)config->max_rows * config->shape.heads_per_kv;
    size_t table_length = DIVIDE_UP(config->max_context, PAGE_TOKENS);
    return (size_t)MOST_ARRAYS * ALIGNMENT + config->max_rows * sizeof(struct row_place) +
           (sequences + most_spread_parts(&config->shape)) * sizeof(struct decode_task) +
           (sequences + queries / FEWEST_TASK_QUERIES) * sizeof(struct prefill_task) +
           sequences * config->shape.page_groups * table_length * sizeof(int32_t) +
           (config->max_outputs + MOST_PAGE_CHANGES) * sizeof(uint32_t);
}

size_t sampling_upload_capacity(const struct backend_config *config)
{
    size_t output_bytes = sizeof(struct output_request) + mask_bytes(config) +
                          MAX_EDITS_PER_OUTPUT * sizeof(struct logit_edit);
    return (size_t)MOST_ARRAYS * ALIGNMENT + config->max_outputs * output_bytes +
           config->max_sequences * sizeof(struct slot_reset) +
           config->max_history * sizeof(int32_t);
}

/* Returns the array's offset. A length beyond the capacity marks a failure. */
static size_t reserve(struct upload *upload, size_t bytes)
{
    size_t offset = upload->length;
    upload->length += ROUND_UP(bytes, ALIGNMENT);
    return offset;
}

/* Returns where the array will be on the device. */
static const void *append(struct upload *upload, const void *items, size_t bytes)
{
    size_t offset = reserve(upload, bytes);
    if (bytes && upload->length <= upload->capacity)
        memcpy(upload->host + offset, items, bytes);
    return upload->device + offset;
}

static bool check_length(const struct upload *upload, struct error *err)
{
    if (upload->length <= upload->capacity)
        return true;
    return error_set(err, ERROR_INTERNAL, "a step's description has %zu bytes; %zu were planned",
                     upload->length, upload->capacity);
}

/* A batch, while its rows and tasks are written. Tasks are only counted if they have no place. */
struct division {
    const struct batch *batch;
    uint32_t first_table_word;
    uint32_t heads_per_kv;
    uint32_t task_queries;
    uint32_t most_walked_pages;
    uint32_t most_parts;
    struct decode_task *decode_tasks;
    struct prefill_task *prefill_tasks;
    uint32_t decode_count;
    uint32_t prefill_count;
};

static uint32_t pages_of(const struct batch_sequence *sequence)
{
    return DIVIDE_UP(sequence->first_position + sequence->row_count, PAGE_TOKENS);
}

static struct page_tables tables_of(const struct division *division,
                                    const struct batch_sequence *sequence)
{
    return (struct page_tables){division->first_table_word + sequence->first_page,
                                pages_of(sequence)};
}

/* A sequence is spread if walking it would keep one block busy well after the others. */
static uint32_t most_walked_pages(const struct batch *batch, const struct backend_shape *shape,
                                  const struct card *card)
{
    uint64_t pages = 0;
    for (uint32_t i = 0; i < batch->sequence_count; i++)
        if (batch->sequences[i].row_count == 1)
            pages += pages_of(&batch->sequences[i]);
    pages *= decode_blocks_per_task(shape->kv_heads, shape->heads_per_kv);
    uint64_t fair_share = pages / decode_block_count(card);
    return (uint32_t)MAX(fair_share * 3 / 2, SEGMENT_PAGES + 2);
}

static void divide_decode(struct division *division, const struct batch_sequence *sequence,
                          uint32_t *parts_used)
{
    uint32_t segments = DIVIDE_UP(pages_of(sequence), SEGMENT_PAGES);
    bool spread = pages_of(sequence) > division->most_walked_pages &&
                  *parts_used + segments <= division->most_parts;
    struct decode_task task = {
        .row = sequence->first_row,
        .position = sequence->first_position,
        .tables = tables_of(division, sequence),
        .first_part = spread ? (int32_t)*parts_used : WALKED,
    };
    *parts_used += spread ? segments : 0;
    for (; task.segment < (spread ? segments : 1); task.segment++) {
        if (division->decode_tasks)
            division->decode_tasks[division->decode_count] = task;
        division->decode_count++;
    }
}

static void divide_prefill(struct division *division, const struct batch_sequence *sequence)
{
    struct prefill_task task = {
        .first_row = sequence->first_row,
        .row_count = sequence->row_count,
        .first_position = sequence->first_position,
        .tables = tables_of(division, sequence),
    };
    /* Later queries see more keys, and long tasks should start first. */
    uint32_t count = DIVIDE_UP(task.row_count * division->heads_per_kv, division->task_queries);
    while (count--) {
        task.first_query = count * division->task_queries;
        if (division->prefill_tasks)
            division->prefill_tasks[division->prefill_count] = task;
        division->prefill_count++;
    }
}

static void divide(struct division *division)
{
    uint32_t parts_used = 0;
    division->decode_count = 0;
    division->prefill_count = 0;
    for (uint32_t i = 0; i < division->batch->sequence_count; i++) {
        const struct batch_sequence *sequence = &division->batch->sequences[i];
        if (sequence->row_count == 1)
            divide_decode(division, sequence, &parts_used);
        else
            divide_prefill(division, sequence);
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

static void write_rows(const struct division *division, struct row_place *rows, uint32_t row_count)
{
    const struct batch *batch = division->batch;
    for (uint32_t i = 0; i < batch->sequence_count; i++) {
        const struct batch_sequence *sequence = &batch->sequences[i];
        uint32_t last_page_start = (pages_of(sequence) - 1) * PAGE_TOKENS;
        for (uint32_t row = 0; row < sequence->row_count; row++)
            rows[sequence->first_row + row] = (struct row_place){
                .token = batch->tokens[sequence->first_row + row],
                .slot = sequence->slot,
                .position = sequence->first_position + row,
                .opens_page =
                    row + 1 == sequence->row_count && last_page_start >= sequence->first_position,
                .tables = tables_of(division, sequence),
            };
    }
    memset(rows + batch->row_count, 0, (row_count - batch->row_count) * sizeof *rows);
}

bool upload_batch(struct upload *upload, const struct backend_config *config,
                  const struct card *card, const struct batch *batch, uint32_t row_count,
                  struct device_batch *uploaded, struct error *err)
{
    struct division division = {
        .batch = batch,
        .heads_per_kv = config->shape.heads_per_kv,
        .task_queries = prefill_task_queries(card),
        .most_walked_pages = most_walked_pages(batch, &config->shape, card),
        .most_parts = most_spread_parts(&config->shape),
    };
    divide(&division);

    upload->length = 0;
    const void *task_count = append(upload, &division.decode_count, sizeof(uint32_t));
    size_t rows = reserve(upload, row_count * sizeof(struct row_place));
    size_t decode_tasks = reserve(upload, division.decode_count * sizeof(struct decode_task));
    size_t prefill_tasks = reserve(upload, division.prefill_count * sizeof(struct prefill_task));
    division.first_table_word = (uint32_t)(upload->length / sizeof(int32_t));
    append(upload, batch->pages, batch->page_count * sizeof *batch->pages);
    *uploaded = (struct device_batch){
        .words = (void *)upload->device,
        .decode_task_count = task_count,
        .rows = (void *)(upload->device + rows),
        .decode_tasks = (void *)(upload->device + decode_tasks),
        .prefill_tasks = (void *)(upload->device + prefill_tasks),
        .row_count = row_count,
        .output_count = batch->output_count,
        .prefill_task_count = division.prefill_count,
        .decodes = division.decode_count > 0,
    };
    uploaded->output_rows =
        append(upload, batch->output_rows, batch->output_count * sizeof *batch->output_rows);
    uploaded->wipes = append(upload, batch->wipes, batch->wipe_count * sizeof *batch->wipes);
    uploaded->copies = append(upload, batch->copies, batch->copy_count * sizeof *batch->copies);
    if (!check_length(upload, err))
        return false;

    division.decode_tasks = (void *)(upload->host + decode_tasks);
    division.prefill_tasks = (void *)(upload->host + prefill_tasks);
    divide(&division);
    qsort(division.decode_tasks, division.decode_count, sizeof(struct decode_task),
          compare_lengths);
    write_rows(&division, (void *)(upload->host + rows), row_count);
    return true;
}

bool upload_sampling(struct upload *upload, const struct backend_config *config,
                     const struct sampling *sampling, struct sampling *uploaded, struct error *err)
{
    upload->length = 0;
    *uploaded = *sampling;
    uploaded->resets =
        append(upload, sampling->resets, sampling->reset_count * sizeof *sampling->resets);
    uploaded->history =
        append(upload, sampling->history, sampling->history_count * sizeof *sampling->history);
    uploaded->outputs =
        append(upload, sampling->outputs, sampling->output_count * sizeof *sampling->outputs);
    uploaded->edits =
        append(upload, sampling->edits, sampling->edit_count * sizeof *sampling->edits);
    uploaded->masks = append(upload, sampling->masks, sampling->mask_count * mask_bytes(config));
    return check_length(upload, err);
}

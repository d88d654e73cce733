#include "kernels/cuda/step/upload.h"

#include <string.h>

#include "kernels/cuda/adapters/adapters.h"
#include "kernels/cuda/attention/tasks.h"
#include "kernels/cuda/sizes.h"

enum {
    ALIGNMENT = 16,
    MOST_ARRAYS = 17 + MAX_PAGE_GROUPS,
    /* The pool's size is not known when memory is planned. No card holds more pages. */
    MOST_PAGE_CHANGES = 1 << 20,
};

static size_t mask_bytes(const struct backend_config *config)
{
    return mask_words(config->limits.vocabulary) * sizeof(uint32_t);
}

size_t batch_upload_capacity(const struct backend_config *config)
{
    /* No page is twice among the states, and they are fewer than the pool's. */
    size_t states = config->cache.state_cells > 0 || has_stages(&config->limits)
                        ? config->limits.max_sequences * sizeof(struct recurrent_task) +
                              MOST_PAGE_CHANGES * sizeof(int32_t)
                        : 0;
    size_t tables = (size_t)config->limits.max_sequences * config->cache.group_count;
    size_t drafts = config->limits.max_sequences *
                    (sizeof(struct batch_sequence) + (1 + 2 * MAX_DRAFTS) * sizeof(int32_t));
    size_t adapters = 2 * sizeof(struct adapter_tile) *
                      most_adapter_tiles(&config->limits, config->limits.max_rows);
    return (size_t)MOST_ARRAYS * ALIGNMENT + states + drafts + adapters +
           config->limits.max_rows * sizeof(struct row_place) +
           2 * most_decode_tasks(config) * sizeof(struct decode_task) +
           most_prefill_tasks(config) * sizeof(struct prefill_task) +
           tables * pages_for(config->limits.max_context) * sizeof(int32_t) +
           (config->limits.max_outputs + MOST_PAGE_CHANGES) * sizeof(uint32_t);
}

size_t sampling_upload_capacity(const struct backend_config *config)
{
    size_t output_bytes = sizeof(struct output_request) + mask_bytes(config) +
                          MAX_EDITS_PER_OUTPUT * sizeof(struct logit_edit);
    return (size_t)MOST_ARRAYS * ALIGNMENT + config->limits.max_outputs * output_bytes +
           config->limits.max_sequences * sizeof(struct slot_reset) +
           config->limits.max_history * sizeof(int32_t);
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

static void write_rows(const struct batch *batch, uint32_t first_table_word, struct row_place *rows,
                       uint32_t row_count)
{
    for (uint32_t i = 0; i < batch->sequence_count; i++) {
        const struct batch_sequence *sequence = &batch->sequences[i];
        for (uint32_t row = 0; row < sequence->row_count; row++)
            rows[sequence->first_row + row] = (struct row_place){
                .token = batch->tokens[sequence->first_row + row],
                .slot = sequence->slot,
                .position = sequence->first_position + row,
                .ends_chunk = row + 1 == sequence->row_count && !sequence_is_run(sequence),
                .tables = page_tables_of(sequence, first_table_word),
                .sequence = i,
            };
    }
    memset(rows + batch->row_count, 0, (row_count - batch->row_count) * sizeof *rows);
}

static void write_recurrent_tasks(const struct task_source *source,
                                  const struct page_groups *groups, struct recurrent_task *tasks,
                                  uint32_t count)
{
    memset(tasks, 0, count * sizeof *tasks);
    for (uint32_t i = 0; i < MIN(count, source->batch->sequence_count); i++) {
        const struct batch_sequence *sequence = &source->batch->sequences[i];
        tasks[i] = (struct recurrent_task){
            .first_row = sequence->first_row,
            .row_count = sequence->row_count,
            .first_position = sequence->first_position,
            .settled = sequence->settled,
            .first_word = source->first_table_word + sequence_state_start(sequence, groups, 0),
            .is_run = sequence_is_run(sequence),
            .snapshot_count = sequence->snapshot_count,
        };
        memcpy(tasks[i].snapshot_ends, sequence->snapshot_ends, sizeof tasks[i].snapshot_ends);
    }
}

/* Groups with as many query heads for each KV head have the same tasks. */
static void append_prefill_tasks(struct upload *upload, const struct cache_layout *cache,
                                 const struct task_source *source, struct prefill_tasks *groups)
{
    for (uint32_t i = 0; i < cache->group_count; i++) {
        uint32_t per_kv = cache->groups[i].heads.per_kv;
        uint32_t alike = 0;
        while (cache->groups[alike].heads.per_kv != per_kv)
            alike++;
        if (alike < i) {
            groups[i] = groups[alike];
            continue;
        }
        uint32_t count = divide_prefill(source, per_kv, NULL);
        size_t offset = reserve(upload, count * sizeof(struct prefill_task));
        if (upload->length > upload->capacity)
            return;
        struct prefill_task *tasks = (void *)(upload->host + offset);
        divide_prefill(source, per_kv, tasks);
        groups[i] = (struct prefill_tasks){(void *)(upload->device + offset), .count = count};
        for (uint32_t task = 0; task < count; task++)
            groups[i].with_outputs += tasks[task].has_output;
    }
}

static const struct adapter_tile *append_adapter_tiles(struct upload *upload,
                                                       const struct batch *batch, bool only_outputs,
                                                       uint32_t count)
{
    size_t offset = reserve(upload, count * sizeof(struct adapter_tile));
    if (count > 0 && upload->length <= upload->capacity)
        list_adapter_tiles(batch, only_outputs, (void *)(upload->host + offset), count);
    return (void *)(upload->device + offset);
}

static void append_speculation(struct upload *upload, const struct cache_layout *cache,
                               const struct task_source *source, struct uploaded_batch *uploaded)
{
    const struct batch *batch = source->batch;
    uploaded->sequence_count = batch->sequence_count;
    uploaded->sequences =
        append(upload, batch->sequences, batch->sequence_count * sizeof *batch->sequences);
    uploaded->guesses = append(upload, batch->guesses, batch->guess_count * sizeof *batch->guesses);
    uploaded->draft_depth = batch->draft_depth;
    uploaded->reach_task_count = divide_reaches(source, cache, NULL);
    size_t tasks = reserve(upload, uploaded->reach_task_count * sizeof(struct decode_task));
    size_t slots = reserve(upload, batch->sequence_count * sizeof(int32_t));
    uploaded->reach_tasks = (void *)(upload->device + tasks);
    uploaded->reaching_slots = (void *)(upload->device + slots);
    if (upload->length > upload->capacity)
        return;

    divide_reaches(source, cache, (void *)(upload->host + tasks));
    int32_t *reaching_slots = (void *)(upload->host + slots);
    for (uint32_t i = 0; i < batch->sequence_count; i++) {
        const struct batch_sequence *sequence = &batch->sequences[i];
        reaching_slots[i] = sequence->reach > 0 ? (int32_t)sequence->slot : -1;
        uploaded->has_unknowns |= sequence->draft_count > 0 || sequence->doubt > 0;
    }
}

bool batch_has_chunks(const struct batch *batch)
{
    for (uint32_t i = 0; i < batch->sequence_count; i++) {
        if (!sequence_is_run(&batch->sequences[i]))
            return true;
    }
    return false;
}

bool upload_batch(struct upload *upload, const struct backend_config *config,
                  const struct card *card, const struct batch *batch, uint32_t row_count,
                  struct uploaded_batch *uploaded, struct error *err)
{
    struct task_source source = {.batch = batch, .card = card};
    uint32_t decode_count = divide_decode(&source, &config->cache, NULL);
    bool has_chunks = batch_has_chunks(batch);
    /* A graph is ready for a sequence in each row. */
    uint32_t sequence_count =
        has_chunks ? batch->sequence_count : MIN(row_count, config->limits.max_sequences);
    uint32_t recurrent_count = config->cache.state_cells > 0 ? sequence_count : 0;

    upload->length = 0;
    const void *task_count = append(upload, &decode_count, sizeof decode_count);
    const void *signal = append(upload, &(uint32_t){0}, sizeof(uint32_t));
    size_t rows = reserve(upload, row_count * sizeof(struct row_place));
    size_t recurrent_tasks = reserve(upload, recurrent_count * sizeof(struct recurrent_task));
    const struct adapter_tile *adapter_tiles =
        append_adapter_tiles(upload, batch, false, most_adapter_tiles(&config->limits, row_count));
    size_t decode_tasks = reserve(upload, decode_count * sizeof(struct decode_task));
    source.first_table_word = (uint32_t)(upload->length / sizeof(int32_t));
    append(upload, batch->pages, batch->page_count * sizeof *batch->pages);
    *uploaded = (struct uploaded_batch){
        .unpadded_rows = batch->row_count,
        .decode_task_count = decode_count,
    };
    uploaded->pass = (struct device_batch){
        .words = (void *)upload->device,
        .decode_task_count = task_count,
        .signal = (uint32_t *)signal,
        .rows = (void *)(upload->device + rows),
        .recurrent_tasks = (void *)(upload->device + recurrent_tasks),
        .recurrent_task_count = recurrent_count,
        .decode_tasks = (void *)(upload->device + decode_tasks),
        .adapter_tiles = adapter_tiles,
        .output_adapter_tiles = append_adapter_tiles(
            upload, batch, true, most_adapter_tiles(&config->limits, batch->output_count)),
        .row_count = row_count,
        .output_count = batch->output_count,
        .has_runs = decode_count > 0,
        .has_chunks = has_chunks,
    };
    append_prefill_tasks(upload, &config->cache, &source, uploaded->pass.prefill);
    uploaded->pass.output_rows =
        append(upload, batch->output_rows, batch->output_count * sizeof *batch->output_rows);
    uploaded->wipes = append(upload, batch->wipes, batch->wipe_count * sizeof *batch->wipes);
    uploaded->copies = append(upload, batch->copies, batch->copy_count * sizeof *batch->copies);
    if (config->limits.max_drafts > 0)
        append_speculation(upload, &config->cache, &source, uploaded);
    if (!check_length(upload, err))
        return false;

    divide_decode(&source, &config->cache, (void *)(upload->host + decode_tasks));
    write_recurrent_tasks(&source, &config->limits.groups, (void *)(upload->host + recurrent_tasks),
                          recurrent_count);
    write_rows(batch, source.first_table_word, (void *)(upload->host + rows), row_count);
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

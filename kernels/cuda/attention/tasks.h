/* Divides a batch's attention into the tasks that blocks take, once for all layers. The division
 * changes no bit. */
#pragma once

#include "kernels/backend_config.h"
#include "kernels/cuda/attention/attention.h"

struct task_source {
    const struct batch *batch;
    const struct card *card;
    uint32_t first_table_word; /* Where the batch's page tables lie among the step's words. */
};

static inline struct page_tables page_tables_of(const struct batch_sequence *sequence,
                                                uint32_t first_table_word)
{
    return (struct page_tables){first_table_word + sequence->first_page,
                                sequence_table_length(sequence)};
}

/* Of any one step, for all groups. */
size_t most_decode_tasks(const struct backend_config *config);
size_t most_prefill_tasks(const struct backend_config *config);

/* These return the number of tasks. With `tasks` NULL they only count. All groups share the decode
 * tasks, so that a graph finds them in one place. */
uint32_t divide_decode(const struct task_source *source, const struct cache_layout *cache,
                       struct decode_task *tasks);
/* For one new row of each sequence that has a reach, with the sequence's index as its row. They
 * leave room to be repeated for each position of the reach. */
uint32_t divide_reaches(const struct task_source *source, const struct cache_layout *cache,
                        struct decode_task *tasks);
/* Those with an output come first. */
uint32_t divide_prefill(const struct task_source *source, uint32_t heads_per_kv,
                        struct prefill_task *tasks);

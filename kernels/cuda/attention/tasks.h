/* Divides a batch's attention into the tasks that blocks take, once for all layers. The division
 * changes no bit. */
#pragma once

#include "kernels/backend_config.h"
#include "kernels/cuda/attention/attention.h"

struct attention_tasks {
    uint32_t first_table_word;  /* Where the batch's page tables lie among the step's words. */
    struct decode_task *decode; /* With these two NULL, the tasks are only counted. */
    struct prefill_task *prefill;
    uint32_t decode_count;
    uint32_t prefill_count;
};

static inline struct page_tables page_tables_of(const struct batch_sequence *sequence,
                                                uint32_t first_table_word)
{
    return (struct page_tables){first_table_word + sequence->first_page,
                                sequence_table_length(sequence)};
}

/* Of any one step. */
size_t most_decode_tasks(const struct backend_config *config);
size_t most_prefill_tasks(const struct backend_config *config);

void attention_tasks_divide(const struct batch *batch, const struct backend_shape *shape,
                            const struct card *card, struct attention_tasks *tasks);

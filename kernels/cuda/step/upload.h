/* Turns a step's description into what kernels read, in pinned memory that one copy takes to the
 * device. */
#pragma once

#include "kernels/backend_config.h"
#include "kernels/cuda/attention/attention.h"
#include "kernels/cuda/delta/delta.h"

struct upload {
    char *host;
    char *device;
    size_t capacity;
    size_t length;
};

struct prefill_tasks {
    const struct prefill_task *items;
    uint32_t count;
};

/* A batch in device memory. The first five places depend on `row_count` alone, so graphs can
 * hold them. */
struct device_batch {
    const int32_t *words; /* The whole upload, into which page_tables point. */
    const uint32_t *decode_task_count;
    const struct row_place *rows;
    const struct recurrent_task *recurrent_tasks;
    const struct decode_task *decode_tasks;
    struct prefill_tasks prefill[MAX_PAGE_GROUPS];
    const uint32_t *output_rows;
    const uint32_t *wipes;
    const struct page_copy *copies;
    uint32_t row_count;
    uint32_t output_count;
    uint32_t recurrent_task_count;
    bool decodes;
};

size_t batch_upload_capacity(const struct backend_config *config);
size_t sampling_upload_capacity(const struct backend_config *config);

/* `row_count` may exceed the batch's if every sequence decodes. The rest are padding. */
bool upload_batch(struct upload *upload, const struct backend_config *config,
                  const struct card *card, const struct batch *batch, uint32_t row_count,
                  struct device_batch *uploaded, struct error *err);
bool upload_sampling(struct upload *upload, const struct backend_config *config,
                     const struct sampling *sampling, struct sampling *uploaded, struct error *err);

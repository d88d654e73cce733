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
    uint32_t with_outputs; /* The first so many. */
};

/* The rows of a pass, in device memory. The first six places depend on `row_count` alone, so
 * graphs can hold them. */
struct device_batch {
    const int32_t *words; /* The whole upload, into which page_tables point. */
    const uint32_t *decode_task_count;
    uint32_t *signal; /* 0 until a kernel of the pass writes it: see struct addend. */
    const struct row_place *rows;
    const struct recurrent_task *recurrent_tasks;
    const struct decode_task *decode_tasks;
    struct prefill_tasks prefill[MAX_PAGE_GROUPS];
    const uint32_t *output_rows;
    const struct adapter_tile *adapter_tiles;
    const struct adapter_tile *output_adapter_tiles;
    uint32_t row_count;
    uint32_t output_count;
    uint32_t recurrent_task_count;
    bool has_runs;
    bool has_chunks; /* Sequences that are no runs. */
};

struct uploaded_batch {
    struct device_batch pass; /* The model's. */
    const uint32_t *wipes;
    const struct page_copy *copies;
    uint32_t unpadded_rows;
    uint32_t decode_task_count;

    /* The rest is there only with speculation. */
    uint32_t sequence_count;
    const struct batch_sequence *sequences;
    const int32_t *guesses;
    bool has_unknowns; /* Drafts, or doubt. */
    uint32_t draft_depth;
    const int32_t *reaching_slots; /* Each sequence's, or -1 if it has no reach. */
    uint32_t reach_task_count;
    const struct decode_task *reach_tasks;
};

size_t batch_upload_capacity(const struct backend_config *config);
size_t sampling_upload_capacity(const struct backend_config *config);

bool batch_has_chunks(const struct batch *batch);
/* `row_count` may exceed the batch's if every sequence is a run. The rest are padding. */
bool upload_batch(struct upload *upload, const struct backend_config *config,
                  const struct card *card, const struct batch *batch, uint32_t row_count,
                  struct uploaded_batch *uploaded, struct error *err);
bool upload_sampling(struct upload *upload, const struct backend_config *config,
                     const struct sampling *sampling, struct sampling *uploaded, struct error *err);

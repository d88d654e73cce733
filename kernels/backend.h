/* One device behind a function table. Its life: open, declare the weights, plan, allocate, load,
 * warm up, then steps. The back end owns all device memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "kernels/collective.h"
#include "kernels/operations.h"
#include "kernels/step.h"

enum {
    MAX_RANKS = 128,
    LOAD_LANES = 8,
    LOAD_LANE_BYTES = 4 << 20,
};

enum dtype {
    DTYPE_FLOAT32,
    DTYPE_BFLOAT16,
    DTYPE_FLOAT16,
    DTYPE_FP8, /* E4M3 with a scale for each row. For matrices only. */
};

static inline size_t dtype_size(enum dtype dtype)
{
    if (dtype == DTYPE_FLOAT32)
        return 4;
    return dtype == DTYPE_FP8 ? 1 : 2;
}

/* One rank's share of the model. */
struct backend_shape {
    uint32_t hidden;
    uint32_t inner;
    uint32_t head_size;
    uint32_t query_heads;
    uint32_t kv_heads;
    /* Query head h reads KV head (h + head_offset) / heads_per_kv. */
    uint32_t heads_per_kv;
    uint32_t head_offset;
    /* Rank r holds the tokens from vocabulary_starts[r] up to vocabulary_starts[r + 1]. */
    uint32_t vocabulary_starts[MAX_RANKS + 1];
    uint32_t page_groups; /* Page tables for each sequence. */
    uint32_t page_layers; /* Layers in each page. */
};

struct backend_config {
    struct backend_shape shape;
    enum dtype dtype;
    bool half_accumulator; /* Products sum in FP16. Only with DTYPE_FLOAT16, on CUDA. */
    uint32_t rank;
    uint32_t rank_count;
    uint32_t device;  /* Among the visible cards. */
    uint32_t threads; /* On the CPU. */
    uint32_t max_rows;
    uint32_t max_sequences; /* Also the number of slots. */
    uint32_t max_outputs;
    uint32_t max_context;
    uint32_t max_history; /* At least max_context. */
    bool portable;        /* Use only the instructions that every supported device has. */
    bool poison;          /* For tests: scratch memory and wiped pages hold NaN before each step. */
};

struct matrix_spec {
    uint32_t rows;
    uint32_t columns;
    enum dtype dtype; /* The back end's, or DTYPE_FP8. */
    bool gated;
    bool in_host_memory; /* On CUDA: streamed to the card for each use. */
};

/* Whole rows, packed in a lane's staging memory. The back end converts them. */
struct matrix_rows {
    uint32_t lane;
    uint32_t first;
    uint32_t count;
    enum dtype dtype;
    const float *scales; /* One for each row, with DTYPE_FP8. */
};

/* Element (first + r, c) = deviation * weight_noise(seed, noise_row + r, noise_column + c). */
struct random_rows {
    uint32_t first;
    uint32_t count;
    uint32_t noise_row;
    uint32_t noise_column;
    uint64_t seed;
    float deviation;
};

struct memory_plan {
    uint64_t total_bytes; /* Of the device. */
    uint64_t free_bytes;  /* Now, with nothing below allocated. */
    uint64_t weight_bytes;
    uint64_t host_weight_bytes;
    uint64_t scratch_bytes;
    uint64_t page_bytes; /* Of one page. */
};

/* Calls the operations. A back end may record the calls once and replay them, so they must not
 * depend on the batch. */
struct forward_pass {
    void (*run)(struct backend *, const void *model);
    const void *model;
};

struct backend_calls {
    /* Declare matrices in their order of use. The back end frees what these return. */
    struct matrix *(*declare_matrix)(struct backend *, const struct matrix_spec *, struct error *);
    struct vector *(*declare_vector)(struct backend *, size_t length, struct error *);
    bool (*plan)(struct backend *, struct memory_plan *, struct error *);
    /* `collective` is NULL with one rank, and otherwise outlives the back end. */
    bool (*allocate)(struct backend *, uint32_t page_count, struct collective *, struct error *);

    /* Each lane has LOAD_LANE_BYTES of staging memory and may be driven by a thread of its own. */
    void *(*staging)(struct backend *, uint32_t lane);
    bool (*write_rows)(struct backend *, struct matrix *, const struct matrix_rows *,
                       struct error *);
    bool (*randomize_rows)(struct backend *, struct matrix *, const struct random_rows *,
                           struct error *);
    bool (*write_vector)(struct backend *, struct vector *, const float *values, struct error *);
    /* Optional, and made by all ranks together. Afterwards every step must bring this pass. */
    bool (*warm_up)(struct backend *, const struct forward_pass *, struct error *);

    /* A step is one forward, one sample and one wait. The first two copy what they need and may
     * return before the work is done. */
    bool (*forward)(struct backend *, const struct batch *, const struct forward_pass *,
                    struct error *);
    bool (*sample)(struct backend *, const struct sampling *, struct error *);
    /* Waits for the oldest sampled step. One other thread may call it while steps are queued. */
    bool (*wait)(struct backend *, struct output_result *results, struct error *);

    /* For tests, between steps: activations as dense FP32 rows, and a page's raw bytes. */
    bool (*write_activation)(struct backend *, enum activation, uint32_t row_count, const float *,
                             struct error *);
    bool (*read_activation)(struct backend *, enum activation, uint32_t row_count, float *,
                            struct error *);
    bool (*read_page)(struct backend *, uint32_t page, void *bytes, struct error *);

    void (*free)(struct backend *);
};

/* The first member of each back end's own state. */
struct backend {
    const struct backend_calls *calls;
    const struct operations *operations;
    struct backend_config config;
    char device_name[96];
    char arithmetic[160]; /* All about the device and its libraries that could change a bit. */
};

static inline uint32_t backend_vocabulary(const struct backend_config *config)
{
    return config->shape.vocabulary_starts[config->rank_count];
}

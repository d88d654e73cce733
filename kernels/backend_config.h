/* All that a back end is told when it is opened. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "kernels/dtype.h"

enum {
    MAX_RANKS = 128
};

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

static inline uint32_t backend_vocabulary(const struct backend_config *config)
{
    return config->shape.vocabulary_starts[config->rank_count];
}

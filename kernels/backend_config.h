/* All that a back end is told when it is opened. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "kernels/arithmetic_settings.h"
#include "kernels/dtype.h"
#include "kernels/step.h"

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
    uint32_t page_layers; /* Layers in each page. */
};

struct backend_config {
    struct backend_shape shape;
    struct arithmetic_settings arithmetic;
    struct step_limits limits;
    uint32_t rank;
    uint32_t device;  /* Among the visible cards. */
    uint32_t threads; /* On the CPU. */
    bool portable;    /* Use only the instructions that every supported device has. */
    bool poison;      /* For tests: scratch memory and wiped pages hold NaN before each step. */
};

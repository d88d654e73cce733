/* How many KV pages the ranks get, and how long a context those allow. Pure functions. */
#pragma once

#include "config/config.h"
#include "kernels/backend.h"
#include "runtime/model/describe/page_groups.h"

struct pool_question {
    const struct config *config;
    bool on_cuda;
    bool fp8_would_help;
    struct step_limits limits; /* That the ranks planned for. */
    uint64_t host_free_bytes;  /* The least of any host. */
    uint32_t rank_count;       /* Of all stages together. */
    const struct memory_plan *ranks;
};

struct pool_plan {
    uint32_t page_count;
    /* If this is shorter than the question's, the ranks must plan again for it and ask anew. */
    uint32_t max_context;
};

/* What each rank leaves free on its card for what no plan counts: CUDA graphs and NCCL's buffers.
 * `rank_count` is that of one stage. */
uint64_t pool_card_slack(const struct config *config, uint32_t rank_count);
/* How many replicas divide a card's memory, or the host's. */
uint32_t pool_memory_sharers(const struct config *config, bool on_cuda);
/* The context length to plan for first. */
bool pool_first_context(const struct config *config, uint32_t model_context, uint32_t *max_context,
                        struct error *err);
/* A model that does not fit is ERROR_MEMORY, with the bytes and the flags that would help. */
bool pool_plan(const struct pool_question *question, struct pool_plan *plan, struct error *err);

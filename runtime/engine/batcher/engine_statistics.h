/* What only the engine knows. Latencies and tokens by request come with the events. */
#pragma once

#include <stdint.h>

#include "kernels/step.h"

enum {
    /* Bucket b counts the steps of at most 2^b rows that fit no earlier one; the last, the rest. */
    STEP_ROW_BUCKETS = 16,
};

struct engine_statistics {
    uint32_t running_requests;
    uint32_t waiting_requests; /* Those that hold no slot, pre-empted ones too. */
    uint32_t paused_requests;  /* They count as running or waiting too. */
    uint32_t page_count;
    uint32_t live_pages;   /* Held by requests. */
    uint32_t cached_pages; /* Held by the prefix index alone. */
    uint64_t prompt_tokens;
    uint64_t generated_tokens;
    uint64_t prefix_queried_tokens; /* Prompt tokens of requests with a scope. */
    uint64_t prefix_hit_tokens;
    uint64_t preemptions;
    uint64_t late_masks;
    uint64_t draft_chains; /* A sequence's drafts in one step. */
    uint64_t draft_tokens;
    uint64_t accepted_tokens;
    uint64_t accepted_by_place[MAX_DRAFTS]; /* In their chain. */
    uint64_t worker_restarts;
    uint64_t moved_requests; /* That have left for another replica. */
    uint64_t step_rows;      /* The sum over all steps. */
    uint64_t steps_by_rows[STEP_ROW_BUCKETS];
};

void engine_statistics_add(struct engine_statistics *sum, const struct engine_statistics *part);

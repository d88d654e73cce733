/* Measures a server at one load. */
#pragma once

#include "clients/bench/drafts.h"
#include "clients/bench/meter.h"
#include "clients/bench/target.h"

struct point {
    /* Given. */
    uint32_t index;       /* In the sweep. No two points share a prompt. */
    uint32_t concurrency; /* With a rate, a ceiling. */
    double rate;          /* Or 0. */
    char label[32];
    uint64_t novelty;       /* Changes the prompts, and not the arrivals. */
    bool is_strict;         /* Gives up at a request that fails or is not served in full. */
    bool needs_all_streams; /* If strict, also at one that ends before all have begun. */

    /* Measured. */
    struct figures figures;
    struct draft_counts drafts; /* Of the whole server, with any other clients. */
    double client_load;         /* The share of one core that this process used. */
    struct error first_failure;
};

/* Unless the point is strict, a request that fails is counted, and is no error. */
bool point_measure(struct point *point, const struct target *target, struct error *err);
void point_warn_if_client_was_busy(const struct point *point);

static inline double point_output_rate(const struct point *point)
{
    return (double)point->figures.output_tokens / point->figures.seconds;
}

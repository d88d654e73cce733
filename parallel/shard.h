/* Which part of a model each rank holds. Pure functions: every process computes the same plan. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct range {
    uint32_t first;
    uint32_t count;
};

/* The whole model's sizes along the dimensions that are cut. */
struct shard_sizes {
    uint32_t query_heads; /* A multiple of kv_heads. */
    uint32_t kv_heads;
    uint32_t inner;
    uint32_t vocabulary;
};

/* No range is empty. Over the ranks, in order, each range but kv_heads covers its dimension exactly
 * once. A rank holds the KV heads that its query heads read, so neighbours may repeat one. */
struct shard {
    struct range query_heads;
    struct range kv_heads;
    struct range inner;
    struct range vocabulary;
};

/* Refuses a number of ranks that would leave one of them with nothing. */
bool shard_check(const struct shard_sizes *sizes, uint32_t rank_count, struct error *err);
/* `rank_count` has passed shard_check. */
struct shard shard_plan(const struct shard_sizes *sizes, uint32_t rank, uint32_t rank_count);

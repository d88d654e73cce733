/* Sizes that follow from a back end's configuration. */
#pragma once

#include "base/arithmetic.h"
#include "kernels/backend_config.h"
#include "kernels/cuda/attention/attention.h"

/* Below this, each rank takes all ranks' terms in one collective and adds them itself. */
enum {
    SMALL_GATHER_BYTES = 1 << 20
};

static inline uint32_t padded_head_size(const struct backend_shape *shape)
{
    uint32_t size = BLOCK_VALUES;
    while (size < shape->head_size)
        size *= 2;
    return size;
}

static inline uint32_t attended_width(const struct backend_shape *shape)
{
    return shape->query_heads * shape->head_size;
}

static inline uint32_t qkv_width(const struct backend_shape *shape)
{
    return (shape->query_heads + 2 * shape->kv_heads) * shape->head_size;
}

static inline uint32_t tiled_row_bytes(uint32_t columns)
{
    return ROUND_UP(columns * VALUE_BYTES, BLOCK_BYTES);
}

/* Of one page in one layer. */
static inline uint32_t page_layer_bytes(const struct backend_shape *shape)
{
    return shape->kv_heads * 2 * cache_tile_bytes(padded_head_size(shape));
}

/* How many segments of one step can leave their results in memory: enough for a pool that fills a
 * card. Any sequences beyond them are walked. */
static inline uint32_t most_spread_parts(const struct backend_shape *shape)
{
    return MAX(16384 / decode_blocks_per_task(shape->kv_heads, shape->heads_per_kv), 1024);
}

static inline uint32_t logits_stride(const struct backend_config *config)
{
    return ROUND_UP(config->limits.vocabulary, 32);
}

/* Ranks send rows of logits that are all as long as the longest. */
static inline uint32_t logits_share_stride(const struct backend_config *config)
{
    const uint32_t *starts = config->shape.vocabulary_starts;
    uint32_t longest = 0;
    for (uint32_t rank = 0; rank < config->arithmetic.rank_count; rank++)
        longest = MAX(longest, starts[rank + 1] - starts[rank]);
    return ROUND_UP(longest, 32);
}

/* The kernels that write, read, wipe and copy KV pages. */
#pragma once

#include "kernels/cache.h"
#include "kernels/cuda/arguments.h"

enum {
    MAX_HEAD_SIZE = 512,
    SEGMENT_PAGES = 8,
    DECODE_HEADS = 8, /* Query heads that one block serves at once. */
    DECODE_WARP_HEADS = 4,
    MOST_DECODE_WARPS = 8, /* That walk, in one block. */
    WALKED = -1,
};

struct cache_launch {
    uint32_t row_count;
    bool half;
    struct heads heads;
    const struct row_place *rows;
    const int32_t *words;
    const char *qkv;
    bool drops_heads;
    bool has_gates; /* Each query head is followed by one, which is left where it is. */
    struct device_norm query_norm;
    struct device_norm key_norm;
    const float *rotation;
    uint32_t rotary_size;
    uint32_t rotary_gap;
    bool norms_values;
    char *query;
    struct layer_cache cache;
};

C_LINKAGE void launch_cache(struct queue *, const struct cache_launch *);

/* One row of a run: all its segments, or one of them if it is spread. */
struct decode_task {
    uint32_t row;
    uint32_t position;
    struct page_tables tables;
    int32_t first_part; /* Where the row's segment 0 leaves its result, or WALKED. */
    uint32_t segment;
    uint16_t earlier_rows; /* Of its sequence, which the same pass writes. */
    uint16_t later_rows;   /* That it sees, which only a drafter's do. */
};

/* Some of a chunk's queries, which are numbered token * heads.per_kv + head. */
struct prefill_task {
    uint32_t first_row;
    uint32_t row_count;
    uint32_t first_position;
    struct page_tables tables;
    uint32_t first_query;
    bool has_output;
};

struct attend_launch {
    uint32_t row_count;
    bool half;
    struct heads heads;
    float scale;
    uint32_t window;
    const float *sinks; /* Optional. */
    const char *query;
    struct layer_cache cache;
    const int32_t *words;
    struct tiled attended;

    const uint32_t *decode_task_count; /* In memory, since a graph's arguments are fixed. */
    const struct decode_task *decode_tasks;
    float *parts;
    /* For each part and decode warp, or for prefill's jobs. Zero between kernels. */
    uint32_t *arrivals;

    uint32_t prefill_task_count;
    const struct prefill_task *prefill_tasks;
};

/* The blocks that share one decode task. */
HOST_AND_DEVICE static inline uint32_t decode_blocks_per_task(struct heads heads)
{
    return heads.kv_count * DIVIDE_UP(heads.per_kv, DECODE_HEADS);
}

C_LINKAGE uint32_t decode_block_count(const struct card *, struct heads, uint32_t padded_head_size,
                                      bool fp8);
C_LINKAGE size_t decode_part_bytes(uint32_t padded_head_size);
C_LINKAGE uint32_t prefill_task_queries(const struct card *);
C_LINKAGE void launch_decode(struct queue *, const struct attend_launch *);
C_LINKAGE void launch_prefill(struct queue *, const struct attend_launch *);

struct gate_launch {
    uint32_t row_count;
    bool half;
    struct heads heads;
    const char *projected;
    uint32_t projected_width;
    struct tiled attended;
};

C_LINKAGE void launch_gate(struct queue *, const struct gate_launch *);

struct pages_launch {
    char *pool;
    uint32_t stripe_count;
    size_t stripe_stride; /* The same stripe of all pages. */
    uint32_t bytes;       /* Of one stripe. */
    uint32_t count;
    const uint32_t *wipes; /* NULL to copy instead. */
    uint32_t filler;
    const struct page_copy *copies;
};

C_LINKAGE void launch_pages(struct queue *, const struct pages_launch *);

/* The kernels, as the back end's C code sees them: one struct of arguments and one call for each.
 * All pointers are the device's. `half` says that 16-bit values are FP16 and not BF16. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#include "kernels/backend.h"
#include "kernels/cuda/layout.h"
#include "kernels/cuda/queue.h"

enum {
    RING_HEADER_BYTES = 1024,
    MAX_HIDDEN = 16384,
    MAX_HEAD_SIZE = 256,
    MAX_VOCABULARY = 1 << 20,
};

/* A sequence's page tables: group g's begins at first + g * length among the step's words. */
struct page_tables {
    uint32_t first;
    uint32_t length; /* 0 for a row that only pads the batch. */
};

struct row_place {
    int32_t token;
    uint32_t slot;
    uint32_t position;
    uint32_t opens_page; /* The row ends its chunk, in a page that held nothing before the step. */
    struct page_tables tables;
};

struct device_norm {
    const float *gain;
    const float *bias;
    float epsilon;
    bool centered;
};

uint16_t narrow_value(float value, bool half);
float widen_value(uint16_t bits, bool half);

/* Weights */

struct stored_matrix {
    struct tiled values;
    float *scales; /* By stored row; only with FP8. */
    uint32_t columns;
    uint32_t gate_rows; /* 0 unless gated. */
};

struct fill_launch {
    struct stored_matrix matrix;
    bool half;
    uint32_t first_row;
    uint32_t row_count;
    const void *source; /* Dense rows, or NULL for `random`. */
    enum dtype source_dtype;
    const float *source_scales;
    struct random_rows random;
};

void launch_fill(struct queue *, const struct fill_launch *);

/* Products */

enum product_format {
    PRODUCT_BF16,
    PRODUCT_FP16,
    PRODUCT_FP16_SUMS,
    PRODUCT_FP8,
};

enum product_output {
    OUTPUT_DENSE,     /* 16-bit rows. */
    OUTPUT_FLOATS,    /* FP32 rows, written up to a multiple of four values. */
    OUTPUT_ACTIVATED, /* f(x), tiled. */
    OUTPUT_GATED,     /* f(gate) * up, tiled. */
};

/* How a product is spread over the card. No field changes a bit of the result. */
struct tiling {
    uint32_t rows; /* Of one block's tile. */
    uint32_t columns;
    uint32_t cluster_rows;    /* Tiles that share their weights. */
    uint32_t cluster_columns; /* Tiles that share their input. */
    uint32_t slot_depth;      /* Blocks of the operands in one slot of the ring. */
    uint32_t slot_count;
};

struct product_launch {
    enum product_format format;
    uint32_t row_count;
    uint32_t depth; /* In blocks. */
    struct tiled input;
    struct tiled weights;
    const float *input_scales;
    const float *weight_scales;
    const float *bias;
    enum product_output output_kind;
    char *output;
    uint32_t output_stride; /* Values in a dense row, or rows in a tiled block. */
    uint32_t output_count;
    bool half;
    enum nonlinearity nonlinearity;
    struct tiling tiling;
};

struct product_kernel {
    uint32_t rows;
    uint32_t columns;
    uint32_t threads;
    const void *function; /* NULL ends a list. */
};

const struct product_kernel *bf16_product_kernels(bool hopper);
const struct product_kernel *fp16_product_kernels(bool hopper);
const struct product_kernel *fp16_sums_product_kernels(bool hopper);
const struct product_kernel *fp8_product_kernels(void);

struct quantize_launch {
    uint32_t row_count;
    uint32_t columns;
    bool half;
    struct tiled input;
    struct tiled output;
    float *scales;
};

void launch_quantize(struct queue *, const struct quantize_launch *);

/* The residual stream */

struct embed_launch {
    uint32_t row_count;
    uint32_t hidden;
    const struct row_place *rows;
    const int32_t *slot_tokens;
    struct tiled table;
    uint32_t first_token;
    uint32_t token_count;
    char *delta;
};

void launch_embed(struct queue *, const struct embed_launch *);

/* 16-bit terms, one from each rank. */
struct rank_terms {
    const char *bytes;
    size_t stride;
    uint32_t count;
};

struct residual_launch {
    uint32_t row_count;
    uint32_t hidden;
    bool half;
    bool first;
    float scale;
    struct rank_terms delta;
    const float *bias;
    struct device_norm post_norm;
    struct tiled positions; /* No bytes if there are none. */
    const struct row_place *rows;
    struct device_norm norm;
    float *residual;
    struct tiled normed;
    struct tiled quantized; /* NORMED again, as quantize_launch would leave it. Optional. */
    float *scales;
};

void launch_residual(struct queue *, const struct residual_launch *);

struct rank_sum_launch {
    struct rank_terms terms;
    bool half;
    char *sum; /* As long as one term's stride. */
};

void launch_rank_sum(struct queue *, const struct rank_sum_launch *);

struct keep_launch {
    uint32_t output_count;
    const uint32_t *output_rows;
    uint32_t hidden;
    uint32_t attended_bytes; /* Of a row, with its padding. */
    const float *residual;
    float *kept_residual;
    struct tiled attended;
    struct tiled kept_attended;
};

void launch_keep(struct queue *, const struct keep_launch *);

struct join_launch {
    uint32_t row_count;
    uint32_t rank_count;
    uint32_t starts[MAX_RANKS + 1];
    const float *shards; /* [rank, row, shard_stride] */
    uint32_t shard_stride;
    float *logits;
    uint32_t stride;
};

void launch_join(struct queue *, const struct join_launch *);

/* Attention */

enum {
    SEGMENT_PAGES = 8,
    DECODE_HEADS = 8, /* Query heads that one block serves at once. */
    WALKED = -1,
};

struct heads {
    uint32_t size;
    uint32_t query_count;
    uint32_t per_kv;
    uint32_t offset;
};

struct cache_launch {
    uint32_t row_count;
    bool half;
    struct heads heads;
    const struct row_place *rows;
    const int32_t *words;
    const char *qkv;
    struct device_norm query_norm;
    struct device_norm key_norm;
    const float *rotation;
    uint32_t rotary_size;
    char *query;
    struct layer_cache cache;
};

void launch_cache(struct queue *, const struct cache_launch *);

/* A sequence with one row: all its segments, or one of them if it is spread. */
struct decode_task {
    uint32_t row;
    uint32_t position;
    struct page_tables tables;
    int32_t first_part; /* Where the sequence's segment 0 leaves its result, or WALKED. */
    uint32_t segment;
};

/* A run of a longer chunk's queries, which are numbered token * heads.per_kv + head. */
struct prefill_task {
    uint32_t first_row;
    uint32_t row_count;
    uint32_t first_position;
    struct page_tables tables;
    uint32_t first_query;
};

struct attend_launch {
    bool half;
    struct heads heads;
    float scale;
    uint32_t window;
    const char *query;
    struct layer_cache cache;
    const int32_t *words;
    struct tiled attended;

    const uint32_t *decode_task_count; /* In memory, since a graph's arguments are fixed. */
    const struct decode_task *decode_tasks;
    float *parts;
    uint32_t *arrivals; /* Zero between kernels. */

    uint32_t prefill_task_count;
    const struct prefill_task *prefill_tasks;
};

/* The blocks that share one decode task. */
HOST_AND_DEVICE static inline uint32_t decode_blocks_per_task(uint32_t kv_heads, uint32_t per_kv)
{
    return kv_heads * ((per_kv + DECODE_HEADS - 1) / DECODE_HEADS);
}

uint32_t decode_block_count(const struct card *);
size_t decode_part_bytes(uint32_t padded_head_size);
uint32_t prefill_task_queries(const struct card *);
void launch_decode(struct queue *, const struct attend_launch *);
void launch_prefill(struct queue *, const struct attend_launch *);

struct pages_launch {
    char *pool;
    uint32_t layer_count;
    size_t layer_bytes;
    uint32_t bytes; /* Of one page in one layer. */
    uint32_t count;
    const uint32_t *wipes; /* NULL to copy instead. */
    uint32_t filler;
    const struct page_copy *copies;
};

void launch_pages(struct queue *, const struct pages_launch *);

/* Sampling */

struct sample_launch {
    uint32_t vocabulary;
    uint32_t stride; /* Between rows of `logits`, `adjusted` and `counts`. A multiple of 4. */
    const float *logits;
    float *adjusted;
    uint32_t *counts; /* For each slot. */
    int32_t *slot_tokens;
    struct sampling sampling;
    struct output_result *results;
};

void launch_reset_slots(struct queue *, const struct sample_launch *);
void launch_sample(struct queue *, const struct sample_launch *);

#ifdef __cplusplus
}
#endif
